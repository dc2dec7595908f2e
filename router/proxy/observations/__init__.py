"""Take in what applications report: calls that they made elsewhere, and feedback on answers."""

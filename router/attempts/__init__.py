"""Call an endpoint, meter the call, grade it and record it. Every kind of traffic comes through here."""

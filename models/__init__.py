"""The calculations, from hardware to verdict. They use no network, database, terminal or clock."""

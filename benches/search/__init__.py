"""Top-10 search by LandQL and its peers: recall against time, one thread, one query a call."""

"""The light of lamps and the world on captures, as lighting/ works it out for a final frame."""

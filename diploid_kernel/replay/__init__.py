"""Recordings of turns, and their replay for as long as what the agent saw is still true."""

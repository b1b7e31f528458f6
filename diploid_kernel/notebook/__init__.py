"""The IPython front end: magics, and what they show in a cell."""

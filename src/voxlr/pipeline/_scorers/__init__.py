"""The scorers of vectors and of frames, with their normalisation, by gender."""

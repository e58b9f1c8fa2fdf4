"""Files of named matrices: MATLAB's ``.mat`` and NumPy's ``.npz``."""

"""EEG and MEG files, through MNE."""

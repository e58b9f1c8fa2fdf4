"""Brain scans: NIfTI files, and nibabel's images. Needs the ``fmri`` extra."""

from ..._base.extras import needing

with needing("nibabel", "fmri", "a NIfTI scan"), needing("PIL", "fmri", "a NIfTI scan"):
    from .format import ScanFormat

__all__ = ["ScanFormat"]

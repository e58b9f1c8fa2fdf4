# The package's names. Type checkers read this file, and so does lazy_loader.

from . import contrasts as contrasts
from . import metrics as metrics
from . import mne as mne
from . import plot as plot
from . import rooms as rooms
from . import signals as signals
from ._base.config import show_config as show_config
from ._base.types import ConvergenceWarning as ConvergenceWarning
from ._base.types import IcaWarning as IcaWarning
from ._models import load as load
from .contrasts import Contrast as Contrast
from .estimators import ICA as ICA
from .estimators import FastICA as FastICA
from .estimators import fastica as fastica
from .fitting.center_whiten import center as center
from .fitting.center_whiten import whiten as whiten
from .fitting.ica import ica as ica
from .fitting.stability import Stability as Stability
from .fitting.stability import stability as stability
from .preprocessing.whitening import Whitening as Whitening
from .separation import Separation as Separation
from .separation import clean as clean
from .separation import remove as remove
from .separation import separate as separate
from .unmixing import Unmixing as Unmixing

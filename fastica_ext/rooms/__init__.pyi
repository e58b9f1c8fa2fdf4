from .convolution import RoomStream as RoomStream
from .detection import delay_score as delay_score
from .detection import needs_room as needs_room
from .filtering import RoomFilter as RoomFilter
from .fitting import fit_room as fit_room
from .simulation import simulate_room as simulate_room

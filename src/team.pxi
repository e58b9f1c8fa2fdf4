# How many threads it pays to use. On a busy machine a pass waits for whichever thread has lost its
# core, which may cost more than the others save. The bits do not depend on the number, so passes keep
# account of what threads gain, and go on with half as many for a while when they are at a loss.

cdef double CREDIT = 0.004  # seconds of gain that are remembered, to excuse a single hiccup
cdef double DEBT = 0.001  # seconds of loss that are taken for a busy machine
cdef double PATIENCE = 40  # times a loss: until all threads are tried again


cdef struct Team:  # used under the GIL
    double balance, until
    int most


cdef Team team


cdef int team_size(int wanted) noexcept:
    return min(wanted, team.most) if wanted > 1 and team.most and seconds() < team.until else wanted


cdef void keep_account(int threads, double taken, double alone) noexcept:
    """Note that `threads` took so long for what one would do in `alone` seconds."""
    # Half as many threads would have taken this long, at the least.
    team.balance = min(team.balance + alone / (threads // 2) - taken, CREDIT)
    if team.balance < -DEBT:
        team.most, team.until = threads // 2, seconds() + min(-PATIENCE * team.balance, 2.0)
        team.balance = 0

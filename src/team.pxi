# How many threads it pays to use. On a busy machine a pass waits for whichever thread has lost its
# core, which may cost more than the others save. The bits do not depend on the number, so passes keep
# account of what threads gain, and go on with half as many for a while when they are at a loss.

cdef double CREDIT = 0.004  # seconds of gain that are remembered, to excuse a single hiccup
cdef double DEBT = 0.001  # seconds of loss that are taken for a busy machine
cdef double LONGEST = 2  # seconds until all threads are tried again


cdef struct Team:  # used under the GIL
    double balance, until
    double since  # when the machine became busy
    int most


cdef Team team


cdef int team_size(int wanted) noexcept:
    return min(wanted, team.most) if wanted > 1 and team.most and seconds() < team.until else wanted


cdef void keep_account(int threads, double taken, double alone) noexcept:
    """Note that `threads` took so long for what one would do in `alone` seconds."""
    # Half as many threads would have taken this long, at the least.
    team.balance = min(team.balance + alone / (threads // 2) - taken, CREDIT)
    cdef double now = seconds()
    if team.balance < -DEBT:
        if now - taken > team.until + 0.1:  # all threads did well for a while
            team.since = now + team.balance
        # Waiting for half as long as it has been busy makes few trials, and wastes little after.
        team.most, team.until = threads // 2, now + min((now - team.since) / 2, LONGEST)
        team.balance = 0

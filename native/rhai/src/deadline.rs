//! A timer of CPU time whose signal ends the process, even inside a library function.

use std::time::Duration;

/// Sets the timer, or stops it at zero. Gives the time that was left on it.
pub fn set(time: Duration) -> Duration {
    let timer = |time: Duration| libc::itimerval {
        it_interval: libc::timeval {
            tv_sec: 0,
            tv_usec: 0,
        },
        it_value: libc::timeval {
            tv_sec: time.as_secs() as _,
            tv_usec: time.subsec_micros() as _,
        },
    };
    let mut before = timer(Duration::ZERO);
    // SAFETY: both pointers are to timers that outlive the call.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer(time), &mut before) };
    Duration::from_secs(before.it_value.tv_sec as u64)
        + Duration::from_micros(before.it_value.tv_usec as u64)
}

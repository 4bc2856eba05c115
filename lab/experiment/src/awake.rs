//! Keeping the processors from sleeping during a run.
//!
//! A lab is mostly idle, so each packet finds its CPU asleep. In a VM, waking it is up to the host, and takes from
//! microseconds to milliseconds. Linux's power management takes requests for a limit on that time.

use std::fs::{self, File};
use std::io::Write;

use anyhow::{Context, Result, ensure};

const REQUESTS: &str = "/dev/cpu_dma_latency";
const DRIVER: &str = "/sys/devices/system/cpu/cpuidle/current_driver";

/// While this lives, an idle CPU polls. The kernel drops the request with its file, however the process ends.
pub struct Awake {
    _request: File,
}

impl Awake {
    pub fn keep() -> Result<Self> {
        let has_driver = fs::read_to_string(DRIVER).is_ok_and(|driver| driver.trim() != "none");
        ensure!(has_driver, "this kernel has no cpuidle driver");
        let mut request =
            File::options().write(true).open(REQUESTS).with_context(|| format!("cannot open {REQUESTS}"))?;
        request.write_all(&0i32.to_ne_bytes()).with_context(|| format!("cannot write to {REQUESTS}"))?;
        Ok(Self { _request: request })
    }
}

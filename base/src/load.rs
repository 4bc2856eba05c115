//! How busy the whole machine is.

use std::io;

#[derive(Clone, Copy, Debug)]
pub struct MachineLoad {
    /// Threads that run, or wait for a core, at this instant.
    pub runnable: usize,
    /// About the same, over the last minute.
    pub average: f64,
    pub cores: usize,
}

impl MachineLoad {
    pub fn now() -> io::Result<Self> {
        let text = std::fs::read_to_string("/proc/loadavg")?;
        let field = |index| text.split([' ', '/']).nth(index).unwrap_or_default();
        Ok(Self {
            runnable: field(3).parse().map_err(io::Error::other)?,
            average: field(0).parse().map_err(io::Error::other)?,
            cores: std::thread::available_parallelism()?.into(),
        })
    }
}

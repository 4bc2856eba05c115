//! An origin's files in the lab's data folder, and making and seeding them.
//!
//! ```text
//! postgres/ORIGIN/data/        PostgreSQL's own
//! postgres/ORIGIN/made.json    whom it was made for. Written last: a cluster without it is made again
//! postgres/ORIGIN/seed.sql     what filled it
//! ```
//!
//! The lab's owner can leave links in these folders, so they are used only with the rights of PostgreSQL's user.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use edgelab_control::postgres::{self, HOME};
use edgelab_state::StateDir;
use edgelab_state::data::{DataDir, POSTGRES, SEED};
use edgelab_state::users::{NOBODY, Pinned, STORES, with_file_rights};
use edgelab_topology::plan::Postgres;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use serde_json::{Value, json};
use tokio::process::Command;

use super::server::{self, Server, as_postgres, data};

const MADE: &str = "made.json";
const VERSION: u32 = 1;
/// It has no password, so nobody can log in as it. The dot keeps it apart from any user's name.
const SUPERUSER: &str = "edgelab.admin";
const ACCESS: &str = "host all all all scram-sha-256\n";
/// The seed's commits do not wait for the disk. This one does, and takes them with it. It also ends a
/// transaction that the seed left open.
const FLUSH: &str = "BEGIN; SET synchronous_commit = on; CREATE TEMPORARY TABLE edgelab () ON COMMIT DROP; COMMIT";

/// Why the user's seed or kept data will never give a database.
#[derive(Debug)]
pub struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub struct Cluster<'a> {
    settings: &'a Postgres,
    state: &'a StateDir,
    origin: &'a str,
    installation: PathBuf,
    /// As the rest of the lab knows it. PostgreSQL sees it at [`HOME`].
    folder: PathBuf,
    /// The user whose data it is.
    owner: u32,
    _lock: File,
}

impl<'a> Cluster<'a> {
    /// Gives this process mounts of its own, in which PostgreSQL's user can reach this folder and no
    /// other of the lab's. Call it before there is a second thread.
    pub fn open(state: &'a StateDir, origin: &'a str, settings: &'a Postgres) -> Result<Self> {
        const NONE: Option<&str> = None;
        // Outside a node, this would take the machine's own processes for the lab's.
        ensure!(nix::unistd::getppid().as_raw() == 1, "only a node's init starts a database; use `edgelab up`");
        ensure!(nix::unistd::gethostname()? == origin, "this is not the node `{origin}`; use `edgelab up`");
        let installation = postgres::installation().context("PostgreSQL is not installed")?;
        unshare(CloneFlags::CLONE_NEWNS).context("cannot make a mount namespace")?;
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)
            .context("cannot keep mounts from the node")?;
        let data = state.data().lend().context("cannot use the data folder")?;
        let folder = state.data().path().canonicalize()?.join(POSTGRES).join(origin);
        let pinned = data.folder(POSTGRES).and_then(|all| all.folder(origin));
        let pinned = pinned.with_context(|| format!("cannot make {}", folder.display()))?;
        let lock = File::open(pinned.path())?;
        lock.try_lock().with_context(|| format!("{} is in use by another lab", folder.display()))?;
        mount(Some(&pinned.path()), HOME, NONE, MsFlags::MS_BIND, NONE)
            .with_context(|| format!("cannot cover {HOME}"))?;
        prctl::set_no_new_privs().context("cannot renounce new privileges")?;
        Ok(Self { settings, state, origin, installation, folder, owner: data.metadata()?.uid(), _lock: lock })
    }

    /// One of PostgreSQL's programs, as its user.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.installation.join("bin").join(program));
        command.uid(NOBODY).gid(NOBODY).current_dir(HOME).stdin(Stdio::null()).kill_on_drop(true);
        // Without a zone, initdb tries every one. Without a PATH, it does not load each of the machine's locales.
        command.env_clear().env("PGDATA", data()).env("TZ", "UTC").env("PATH", "/nonexistent");
        command
    }

    pub async fn start(&self) -> Result<Server> {
        Server::start(self.command("postgres"), self.settings).await
    }

    /// Starts the cluster that was kept, or else makes one and seeds it. The error may be a [`Refusal`].
    pub async fn first_start(&self, on_seeding: impl FnOnce()) -> Result<Server> {
        server::end_all().await?;
        // `down` gives it all to the lab's owner.
        let home = Pinned::open(Path::new(HOME));
        home.and_then(|home| home.give(self.owner, (NOBODY, NOBODY))).context("cannot give PostgreSQL its files")?;
        let seed = self.settings.seed.as_ref().map(|_| fs::read(self.state.origin_seed(self.origin))).transpose()?;
        let seed = seed.unwrap_or_default();
        if as_postgres(|| self.is_kept(&seed))? {
            return self.start().await;
        }
        self.make().await?;
        let mut server = self.start().await?;
        on_seeding();
        if let Err(error) = self.seed().await {
            server.kill().await?;
            return Err(error);
        }
        let data = self.state.data().lend()?;
        with_file_rights(STORES, STORES, || DataDir::new(data.path()).mark_used())?;
        as_postgres(|| {
            let (made, draft) = (Path::new(HOME).join(MADE), Path::new(HOME).join("made.part"));
            fs::write(Path::new(HOME).join(SEED), seed)?;
            fs::write(&draft, self.description().to_string()).and_then(|()| fs::rename(draft, made))
        })?;
        Ok(server)
    }

    fn description(&self) -> Value {
        let Postgres { database, user, password, .. } = self.settings;
        let postgresql = self.installation.file_name().unwrap_or_default().to_string_lossy();
        json!({ "version": VERSION, "postgresql": postgresql, "database": database, "user": user, "password": password })
    }

    fn is_kept(&self, seed: &[u8]) -> Result<bool> {
        let made: Value = match fs::read(Path::new(HOME).join(MADE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            json => serde_json::from_slice(&json?).unwrap_or_default(),
        };
        let wanted = self.description();
        let differing =
            ["version", "postgresql", "database", "user", "password"].into_iter().find(|key| made[key] != wanted[key]);
        let how = match differing {
            None if fs::read(Path::new(HOME).join(SEED)).is_ok_and(|old| old != seed) => {
                "from another seed; `sudo edgelab down NAME --keep-data` accepts it as it is".to_owned()
            }
            None => return Ok(true),
            Some("version") => "in a format that this edgelab does not read".to_owned(),
            Some("postgresql") => format!("by PostgreSQL {}, and this is {}", made["postgresql"], wanted["postgresql"]),
            Some(key) => format!("with the `{key}` {}, and the topology now says {}", made[key], wanted[key]),
        };
        let (origin, folder) = (self.origin, self.folder.display());
        bail!(Refusal(format!("the kept database of `{origin}` was made {how}; to start afresh, delete {folder}")))
    }

    async fn make(&self) -> Result<()> {
        if as_postgres(|| data().exists()) {
            as_postgres(|| fs::remove_dir_all(data())).context("cannot delete a cluster that was left half made")?;
        }
        let mut initdb = self.command("initdb");
        initdb.args(["--username", SUPERUSER, "--auth=reject", "--encoding=UTF8", "--locale=C"]);
        // Otherwise `upper` and `ILIKE` know only ASCII.
        initdb.args(Path::new(postgres::LOCALE).exists().then_some("--lc-ctype=C.UTF-8"));
        complete(initdb.args(["--no-sync", "--wal-segsize=1"]), "initdb").await?;
        as_postgres(|| fs::write(data().join("pg_hba.conf"), ACCESS))?;

        // The topology allows no quote in a name, and no new line in a password.
        let Postgres { database, user, password, .. } = self.settings;
        let (script, mut input) = io::pipe()?;
        writeln!(input, "SET password_encryption = 'scram-sha-256'")?;
        writeln!(input, "CREATE ROLE \"{user}\" LOGIN PASSWORD '{}'", password.replace('\'', "''"))?;
        match database.as_str() {
            "postgres" => writeln!(input, "ALTER DATABASE postgres OWNER TO \"{user}\"")?,
            _ => writeln!(input, "CREATE DATABASE \"{database}\" OWNER \"{user}\"")?,
        }
        drop(input);
        let mut alone = self.command("postgres");
        alone.args(["--single", "-F", "-c", "exit_on_error=on", "-c", "dynamic_shared_memory_type=sysv", "template1"]);
        complete(alone.stdin(script), "making the database").await
    }

    /// By psql, so that it can be a dump, and as the ordinary role, so that this owns what it makes.
    async fn seed(&self) -> Result<()> {
        let Postgres { seed: Some(seed), database, user, password, .. } = self.settings else { return Ok(()) };
        let mut psql = self.command("psql");
        psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-", "--host=127.0.0.1"]);
        psql.envs([("PGDATABASE", database), ("PGUSER", user), ("PGPASSWORD", password)]);
        psql.env("PGOPTIONS", "-c synchronous_commit=off -c client_min_messages=error");
        psql.env("PGCLIENTENCODING", "UTF8").stdin(File::open(self.state.origin_seed(self.origin))?);
        psql.arg("--command").arg(FLUSH);
        let child = psql.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().context("cannot run psql")?;
        let output = child.wait_with_output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr).replace("psql:<stdin>", seed);
        let refusal = format!("PostgreSQL refuses the seed of `{}`:\n{}", self.origin, complaint.trim_end());
        ensure!(output.status.success(), Refusal(refusal));
        Ok(())
    }
}

async fn complete(command: &mut Command, what: &str) -> Result<()> {
    let output = command.output().await.with_context(|| format!("{what} did not start"))?;
    ensure!(output.status.success(), "{what} failed: {}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(())
}

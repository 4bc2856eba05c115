//! Gives a connection a borrower's session, reads back what has changed, and takes every session off it afterwards.

use postgres_protocol::escape::escape_literal;

use super::connection::Connection;
use super::failure::Failure;
use super::survey::{Survey, array};
use crate::protocol::{Frame, Parameters, State, is_utf8};

const LEFTOVERS: &str = include_str!("leftovers.sql");

/// `pg_settings` leaves these out. They are set last, in this order, since each takes rights away.
const IDENTITY: [&str; 2] = ["session_authorization", "role"];

pub struct Session {
    start_up: Parameters,
    pub state: State,
    /// The settings of the borrowed connection, as the database spells their values.
    applied: Parameters,
    /// It may have state that no query shows, so it stays pinned to its end.
    is_untraceable: bool,
}

impl Session {
    pub fn read(frame: &Frame) -> Result<Self, Failure> {
        let mut parameters: Parameters = serde_json::from_slice(frame.body())
            .ok()
            .filter(|_| frame.tag() == Frame::PARAMETERS)
            .ok_or_else(|| Failure::Protocol("a call must begin with the start-up parameters".into()))?;
        let options = options(&parameters.remove("options").unwrap_or_default())?;
        let start_up = options.into_iter().chain(parameters).map(|(name, value)| (name.to_ascii_lowercase(), value));
        Ok(Self {
            start_up: start_up.collect(),
            state: State::default(),
            applied: Parameters::new(),
            is_untraceable: false,
        })
    }

    /// This also finds a connection that has died in the pool, before anything of the borrower's is sent on it.
    pub async fn enter(&mut self, connection: &mut Connection) -> Result<(), Failure> {
        // `DISCARD ALL` keeps the seed of `random()`, which the last borrower may have chosen.
        let seed: f64 = rand::random_range(-1.0..1.0);
        self.apply(connection, &format!("pg_catalog.setseed({seed})")).await?;
        connection.notifications.clear();
        Ok(())
    }

    /// Sets every setting, in one statement that begins with the expression `first`.
    async fn apply(&mut self, connection: &mut Connection, first: &str) -> Result<(), Failure> {
        let mut settings = self.start_up.clone();
        settings.extend(self.state.settings.clone());
        let identity = IDENTITY.map(|name| (name.to_owned(), settings.remove(name)));
        let settings = settings.into_iter().map(|(name, value)| (name, Some(value))).chain(identity);
        let (names, calls): (Vec<_>, String) = settings
            .map(|(name, value)| {
                let call = match (escape_literal(&name), value) {
                    (name, Some(value)) => {
                        format!(", pg_catalog.set_config({name}, {}, false)", escape_literal(&value))
                    }
                    (name, None) => format!(", pg_catalog.current_setting({name})"),
                };
                (name, call)
            })
            .unzip();
        let values = connection.run(&format!("SELECT {first}{calls}"), "SELECT").await?.concat();
        self.applied = names.into_iter().zip(values.into_iter().skip(1)).collect();
        check_encoding(&self.applied)
    }

    /// Learns what a transaction has left behind. Returns the frames that tell the proxy.
    pub async fn review(&mut self, connection: &mut Connection, mut survey: Survey) -> Result<Vec<Frame>, Failure> {
        let before = self.state.clone();
        match self.inspect(connection, &mut survey).await {
            // As when the client's own `statement_timeout` or role forbids the look.
            Err(Failure::Refused(error)) if !error.is_fatal() => {
                connection.recover().await?;
                survey.is_untraceable = true;
            }
            outcome => outcome?,
        }
        self.is_untraceable |= survey.is_untraceable;
        self.state.is_pinned |= self.is_untraceable;
        let cacheable = (!survey.is_volatile && !self.state.is_pinned).then(|| Frame::new(Frame::CACHEABLE, &[]));
        Ok(cacheable.into_iter().chain((self.state != before).then(|| self.state.frame())).collect())
    }

    async fn inspect(&mut self, connection: &mut Connection, survey: &mut Survey) -> Result<(), Failure> {
        survey.follow(connection).await?;
        if !survey.is_volatile {
            return Ok(());
        }
        let is_unlisted = |name: &&String| name.contains('.') || IDENTITY.contains(&name.as_str());
        let unlisted = array(self.applied.keys().filter(is_unlisted).chain(&survey.variables));
        let sql = format!(
            "SELECT name, pg_catalog.current_setting(name, true)
             FROM (SELECT name FROM pg_catalog.pg_show_all_settings() WHERE source = 'session'
                   UNION ALL SELECT pg_catalog.unnest({unlisted})) AS changed
             WHERE name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')"
        );
        let rows = connection.run(&sql, "SELECT").await?;
        let found = rows.into_iter().filter_map(|row| <[String; 2]>::try_from(row).ok());
        let found = found.map(|[name, value]| (name.to_ascii_lowercase(), value)).collect();
        check_encoding(&found)?;
        self.update(found, survey.may_reset());
        self.state.is_pinned = connection.run(LEFTOVERS, "SELECT").await?.concat() == ["t"];
        if survey.may_reset() && (self.state.is_pinned || self.is_untraceable) {
            // `RESET` goes back to the start-up parameters, and no new loan will bring them.
            self.apply(connection, "NULL").await?;
        }
        Ok(())
    }

    fn update(&mut self, found: Parameters, may_reset: bool) {
        self.state.settings.retain(|name, _| found.contains_key(name));
        for (name, value) in &found {
            // These two kinds do not show whether they were reset, or set to nothing.
            let is_blank = if name == "role" { value == "none" } else { name.contains('.') && value.is_empty() };
            if is_blank && (may_reset || !self.start_up.contains_key(name)) {
                self.state.settings.remove(name);
            } else if self.applied.get(name) != Some(value) {
                self.state.settings.insert(name.clone(), value.clone());
            }
        }
        self.applied = found;
    }
}

fn check_encoding(settings: &Parameters) -> Result<(), Failure> {
    if settings.get("client_encoding").is_none_or(|name| is_utf8(name)) { Ok(()) } else { Err(Failure::Encoding) }
}

pub async fn leave(connection: &mut Connection, in_transaction: bool) -> Result<(), Failure> {
    if in_transaction {
        connection.run("ROLLBACK", "ROLLBACK").await?;
    }
    connection.run("DISCARD ALL", "DISCARD ALL").await.map(drop)
}

/// The settings in the parameter `options`, which is a command line: `-c name=value --name=value`.
fn options(line: &str) -> Result<Vec<(String, String)>, Failure> {
    let mut words = words(line).into_iter();
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let setting = match &*word {
            "-c" => words.next(),
            _ => word.strip_prefix("--").or(word.strip_prefix("-c")).map(String::from),
        };
        let (name, value) = setting.as_deref().and_then(|setting| setting.split_once('=')).ok_or_else(|| {
            Failure::Protocol(format!("`options` takes only `-c name=value` and `--name=value`, but has `{word}`"))
        })?;
        settings.push((name.replace('-', "_"), value.into()));
    }
    Ok(settings)
}

/// Splits at spaces that no backslash escapes.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

//! A client's messages up to one that asks for answers: what to send to the pool, and what would come back.

use std::rc::Rc;

use bytes::BytesMut;
use pgwire::messages::extendedquery::{Bind, Close, Describe, Execute, Parse};
use pgwire::messages::simplequery::Query;

use super::statement::{Statement, Statements};
use super::{Fatal, Proxy};
use crate::cache::{Cache, Key};
use crate::classify::{Kind, names_the_present};
use crate::protocol::Frame;

/// A message that the database answers.
pub enum Step {
    Parse(Rc<Statement>),
    Describe(Description),
    Bind,
    DescribePortal,
    /// With whether it asks for all the rows of the portal that was bound last.
    Execute(bool),
    Close,
    Sync,
    Query,
}

pub struct Description {
    pub statement: Rc<Statement>,
    /// The proxy asks for one ahead of each `Bind`, to see whether the columns are still those that the client expects.
    pub is_ours: bool,
    /// Whether the database is left to infer the parameters' types, as it would be for another client.
    pub is_inferred: bool,
    /// Whether the `Bind` after it asks for a column in binary.
    pub is_binary: bool,
}

impl Step {
    /// Whether a frame with this tag is the last of its answer.
    pub fn ends_with(&self, tag: u8) -> bool {
        match self {
            Self::Parse(_) => tag == b'1',
            Self::Bind => tag == b'2',
            Self::Close => tag == b'3',
            Self::Describe(_) | Self::DescribePortal => b"Tn".contains(&tag),
            Self::Execute(_) => b"CIs".contains(&tag),
            Self::Sync | Self::Query => tag == b'Z',
        }
    }
}

#[derive(Default)]
pub struct Run {
    pub steps: Vec<Step>,
    /// For the pool.
    pub frames: BytesMut,
    /// Whether it runs a statement of [`Kind::Altering`].
    pub alters: bool,
    /// Whether it may open a transaction.
    pub may_begin: bool,
    /// The first step of its last read, and the key of that read's answer.
    read: Option<(usize, Key)>,
    portal: Option<String>,
}

impl Run {
    pub fn add(&mut self, frame: Frame, statements: &mut Statements, proxy: &Proxy) -> Result<(), Fatal> {
        let step = match frame.tag() {
            b'P' => {
                let parse: Parse = frame.decode()?;
                let kind = proxy.kind(&parse.query);
                let statement = Rc::new(Statement::new(parse, kind));
                statements.insert(statement.clone())?;
                Some(Step::Parse(statement))
            }
            b'D' => {
                let Describe { target_type, name, .. } = frame.decode()?;
                match statements.get(&name).filter(|_| target_type == b'S') {
                    Some(statement) => Some(Step::Describe(self.describe(statement)?)),
                    None => {
                        self.read.take_if(|_| target_type != b'P' || name != self.portal);
                        Some(Step::DescribePortal)
                    }
                }
            }
            b'B' => Some(self.bind(&frame, statements)?),
            b'E' => {
                let execute: Execute = frame.decode()?;
                Some(Step::Execute(execute.max_rows == 0 && execute.name == self.portal))
            }
            b'C' => {
                if let Close { target_type: b'S', name, .. } = frame.decode()? {
                    statements.close(&name);
                }
                Some(Step::Close)
            }
            b'Q' => {
                let sql = frame.decode::<Query>()?.query;
                let kind = proxy.kind(&sql);
                self.may_begin |= may_begin(&sql);
                self.begin(kind, Key::ROOT.and([b"query", frame.body()]));
                Some(Step::Query)
            }
            b'S' => Some(Step::Sync),
            // Flush, and the three messages of COPY.
            b'H' | b'd' | b'c' | b'f' => None,
            tag => return Err(Fatal::violation(format_args!("invalid frontend message type {tag}"))),
        };
        self.steps.extend(step);
        self.frames.extend_from_slice(frame.bytes());
        Ok(())
    }

    fn begin(&mut self, kind: Kind, key: Key) {
        self.alters |= kind == Kind::Altering;
        self.read = (kind == Kind::Read).then_some((self.steps.len(), key));
    }

    fn describe(&mut self, statement: Rc<Statement>) -> Result<Description, Fatal> {
        self.frames.extend_from_slice(statement.recall()?.bytes());
        Ok(Description { is_inferred: statement.types.get().is_none(), statement, is_ours: false, is_binary: false })
    }

    fn bind(&mut self, frame: &Frame, statements: &Statements) -> Result<Step, Fatal> {
        let bind: Bind = frame.decode()?;
        // If there is none, the database says so, in its turn.
        let Some(statement) = statements.get(&bind.statement_name) else { return Ok(Step::Bind) };
        let reads_the_clock = || bind.parameters.iter().flatten().any(|value| names_the_present(value));
        let kind = if statement.kind == Kind::Read && reads_the_clock() { Kind::Plain } else { statement.kind };
        let arguments = frame.body().splitn(3, |&byte| byte == 0).last().unwrap_or_default();
        self.begin(kind, statement.key_of_answer(arguments));
        self.portal = bind.portal_name;
        self.may_begin |= may_begin(statement.sql());

        let is_binary = bind.result_column_format_codes.iter().any(|&format| format != 0);
        let check = Description { is_ours: true, is_binary, ..self.describe(statement.clone())? };
        self.steps.push(Step::Describe(check));
        self.frames.extend_from_slice(Frame::encode(&Describe::new(b'S', bind.statement_name))?.bytes());
        self.frames.extend_from_slice(statement.recall()?.bytes());
        Ok(Step::Bind)
    }

    /// If the run ends with one whole read: the step at which its answer begins, and that answer's key.
    pub fn read(&self) -> Option<(usize, Key)> {
        use Step::{Bind, Describe, DescribePortal, Execute, Query, Sync};
        let (first, key) = self.read?;
        match &self.steps[first..] {
            [Query] | [Describe(_), Bind, Execute(true), Sync] => Some((first, key)),
            [Describe(_), Bind, DescribePortal, Execute(true), Sync] => Some((first, key.and([&b"described"[..]]))),
            _ => None,
        }
    }

    /// All that the database would answer, if it is known. `read` is [`Self::read`], where rows may come from the cache.
    pub async fn answer(
        &self,
        cache: &Cache,
        session: Key,
        read: Option<(usize, Key)>,
        status: u8,
    ) -> Option<BytesMut> {
        let steps = &self.steps[..read.map_or(self.steps.len(), |(first, _)| first)];
        if steps.iter().any(|step| matches!(step, Step::Bind | Step::Execute(_) | Step::Query)) {
            return None;
        }
        let cached = async |key: Key| cache.get(key.within(session)).await;
        let (mut answer, ready) = (BytesMut::new(), Frame::new(b'Z', &[status]).into_bytes());
        for step in steps {
            answer.extend_from_slice(&match step {
                // A statement that has been described is one that parses.
                Step::Parse(statement) => cached(statement.key).await.map(|_| Frame::new(b'1', &[]).into_bytes())?,
                Step::Describe(description) if description.is_inferred => cached(description.statement.key).await?,
                Step::Close if status == b'I' => Frame::new(b'3', &[]).into_bytes(),
                Step::Sync => ready.clone(),
                _ => return None,
            });
        }
        if let Some((_, key)) = read {
            answer.extend_from_slice(&cached(key).await?);
            answer.extend_from_slice(&ready);
        }
        Some(answer)
    }
}

/// It errs towards yes, which at worst closes a connection whose query has failed anyway.
fn may_begin(sql: &str) -> bool {
    let mut words = sql.split(|character: char| !character.is_ascii_alphabetic() && character != '_');
    words.any(|word| word.eq_ignore_ascii_case("begin") || word.eq_ignore_ascii_case("transaction"))
}

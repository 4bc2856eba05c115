//! The DNS probe's question, and what counts as its answer.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use hickory_proto::op::{self, Edns, Message, MessageType, OpCode, ResponseCode};
use hickory_proto::rr::rdata::opt::{EdnsCode, EdnsOption, NSIDPayload};
use hickory_proto::rr::{DNSClass, Name, RecordType};
use serde::{Deserialize, Serialize};

use crate::{Answer, Failure, FailureKind};

/// The largest reply that is asked for over UDP: what fits IPv6's smallest MTU.
pub(crate) const MAX_REPLY_BYTES: u16 = 1232;
/// A run holds every sample in memory, and a server chooses its NSID's length.
const MAX_NSID_BYTES: usize = 100;

/// A name, a class and a type, as `dig` takes them: `example.test A`, or `id.server CH TXT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Question(op::Query);

/// What a DNS probe asks, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub question: Question,
    /// On a new connection each time.
    pub over_tcp: bool,
}

impl FromStr for Question {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, class, kind) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [name] => (name, "IN", "A"),
            [name, kind] => (name, "IN", kind),
            [name, class, kind] => (name, class, kind),
            _ => bail!("a query is a name and a type, such as `example.test A`"),
        };
        let mut name = Name::from_ascii(name).ok().with_context(|| format!("`{name}` is not a domain name"))?;
        name.set_fqdn(true);
        let word = kind.to_ascii_uppercase();
        let numbered = || word.strip_prefix("TYPE")?.parse::<u16>().ok().map(RecordType::from);
        let kind = word.parse().ok().or_else(numbered);
        let kind = kind.with_context(|| format!("`{word}` is not a type of record, such as `A`, `SOA` or `TYPE65`"))?;
        let known = class.to_ascii_uppercase().parse::<DNSClass>().ok();
        let mut question = op::Query::query(name, kind);
        question.query_class = known.with_context(|| format!("`{class}` is not a class, such as `IN` or `CH`"))?;
        Ok(Self(question))
    }
}

impl TryFrom<String> for Question {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Question> for String {
    fn from(Question(question): Question) -> Self {
        format!("{} {} TYPE{}", question.name.to_ascii(), question.query_class, u16::from(question.query_type))
    }
}

impl Question {
    /// As a resolver asks an authoritative server: with no recursion. It also asks for the server's NSID (RFC 5001).
    pub(crate) fn ask(&self, id: u16) -> Vec<u8> {
        let mut edns = Edns::new();
        edns.set_max_payload(MAX_REPLY_BYTES);
        edns.options_mut().insert(EdnsOption::NSID(NSIDPayload::new([]).expect("nothing is short enough")));
        let mut message = Message::new(id, MessageType::Query, OpCode::Query);
        message.add_query(self.0.clone()).set_edns(edns);
        message.to_vec().expect("a name that was parsed can be written")
    }

    /// `None` for anything but a reply to this question, which a resolver would ignore too.
    pub(crate) fn reply_in(&self, bytes: &[u8]) -> Option<Message> {
        let reply = Message::from_vec(bytes).ok().filter(|m| m.metadata.message_type == MessageType::Response)?;
        let is_ours = match &reply.queries[..] {
            // A server that refuses may leave the question out.
            [] => reply.metadata.response_code != ResponseCode::NoError,
            [question] => *question == self.0,
            _ => false,
        };
        is_ours.then_some(reply)
    }
}

/// A reply is correct if it says NOERROR. Either way, it names its server.
pub(crate) fn judge(reply: &Message) -> Result<Answer, Failure> {
    let server = nsid(reply);
    match reply.metadata.response_code {
        ResponseCode::NoError => Ok(Answer::from_server(server)),
        code => Err(Failure { server, ..Failure::of(FailureKind::Status, format!("DNS status: {code}")) }),
    }
}

/// As text if it is text, and otherwise in hexadecimal.
fn nsid(reply: &Message) -> Option<String> {
    let EdnsOption::NSID(payload) = reply.edns.as_ref()?.option(EdnsCode::NSID)? else { return None };
    let bytes = &payload.as_ref()[..payload.as_ref().len().min(MAX_NSID_BYTES)];
    let text = if bytes.iter().all(u8::is_ascii_graphic) {
        String::from_utf8_lossy(bytes).to_ascii_lowercase()
    } else {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    };
    Some(text).filter(|text| !text.is_empty())
}

#[cfg(test)]
pub(crate) mod tests {
    use std::time::Duration;

    use edgelab_base::Timestamp;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::tcp::probe_over_tcp;

    /// What a server with this NSID says to a query.
    pub fn reply_to(query: &[u8], nsid: &[u8], change: impl FnOnce(&mut Message)) -> Vec<u8> {
        let mut reply = Message::from_vec(query).unwrap().into_response();
        let options = reply.edns.as_mut().unwrap().options_mut();
        assert!(options.get(EdnsCode::NSID).is_some());
        options.remove(EdnsCode::NSID);
        options.insert(EdnsOption::NSID(NSIDPayload::new(nsid).unwrap()));
        change(&mut reply);
        reply.to_vec().unwrap()
    }

    #[test]
    fn a_question_is_read_as_dig_reads_it_and_survives_the_trip_to_the_probe() {
        let read = |text: &str| text.parse::<Question>().map(String::from).map_err(|error| error.to_string());
        for same in ["example.test", "example.test. a", " example.test  in TYPE1 "] {
            assert_eq!(read(same).unwrap(), "example.test. IN TYPE1");
        }
        for text in ["id.server CH TXT", ". NS", "_sip._udp.example.test SRV", "a.test TYPE4000"] {
            assert_eq!(read(&read(text).unwrap()), read(text));
        }
        let long = "a".repeat(64);
        for (bad, cause) in [("", "a name and"), ("a.test AA", "`AA`"), ("a.test A IN", "`IN`"), (&long, "domain")] {
            assert!(read(bad).unwrap_err().contains(cause), "{bad}");
        }
    }

    #[test]
    fn only_noerror_to_our_question_is_correct_and_the_nsid_names_the_server() {
        let question: Question = "example.test A".parse().unwrap();
        let outcome = |nsid: &[u8], change: fn(&mut Message)| {
            let outcome = judge(&question.reply_in(&reply_to(&question.ask(7), nsid, change))?);
            Some(outcome.map(|answer| (answer.pop, answer.server)).map_err(|failure| (failure.kind, failure.server)))
        };
        let some = |text: &str| Some(text.to_owned());
        assert_eq!(outcome(b"LHR-2", |_| {}), Some(Ok((some("lhr"), some("lhr-2")))));
        assert_eq!(outcome(b"lhr-2.example.net", |_| {}), Some(Ok((some("lhr"), some("lhr-2.example.net")))));
        assert_eq!(outcome(&[0, 255], |_| {}), Some(Ok((None, some("00ff")))));
        assert_eq!(outcome(b"", |_| {}), Some(Ok((None, None))));
        let failed = outcome(b"lhr-2", |reply| reply.metadata.response_code = ResponseCode::ServFail);
        assert_eq!(failed, Some(Err((FailureKind::Status, some("lhr-2")))));
        assert_eq!(outcome(b"lhr-2", |reply| reply.queries[0].query_type = RecordType::AAAA), None);
        assert_eq!(outcome(b"lhr-2", |reply| reply.queries.clear()), None);
        assert!(question.reply_in(&question.ask(7)).is_none() && question.reply_in(b"noise").is_none());
    }

    #[tokio::test]
    async fn over_tcp_a_reply_needs_the_id_of_its_query() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let question: Question = "example.test A".parse().unwrap();
        let exchange = async |id| {
            let serve = async {
                let (mut stream, _) = listener.accept().await.unwrap();
                let mut query = vec![0; stream.read_u16().await.unwrap().into()];
                stream.read_exact(&mut query).await.unwrap();
                let reply = reply_to(&query, b"iad-1", |reply| reply.metadata.id = 7);
                stream.write_u16(reply.len() as u16).await.unwrap();
                stream.write_all(&reply).await.unwrap();
            };
            let (address, patience) = (listener.local_addr().unwrap(), Duration::from_secs(30));
            tokio::join!(probe_over_tcp(&question, id, address, Timestamp::now(), patience), serve).0
        };
        assert_eq!(exchange(7).await.unwrap().pop.as_deref(), Some("iad"));
        assert_eq!(exchange(8).await.unwrap_err().kind, FailureKind::Corrupt);
    }
}

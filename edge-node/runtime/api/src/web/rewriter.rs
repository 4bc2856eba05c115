//! `HTMLRewriter`, by lol-html.
//!
//! lol-html cannot wait inside a handler, and a Worker's may be `async`. So each piece of a page is parsed twice. The
//! *reader* only lists the calls that the handlers are due. JavaScript makes them, and notes what each changes. The
//! *editor* then meets the same calls in the same order, and makes those changes.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use bytes::Bytes;
use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use lol_html::html_content::{Comment, ContentType, Doctype, DocumentEnd, Element, EndTag, TextChunk};
use lol_html::{
    AsciiCompatibleEncoding, DocumentContentHandlers, ElementContentHandlers, HandlerResult, HtmlRewriter,
    MemorySettings, Selector, Settings,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{self, Turns};

/// What a parser may hold of an unfinished tag, as in workerd.
const MOST_MEMORY: usize = 3 << 20;
/// The calls of one piece, as JSON.
const LARGEST_RESULT: usize = 32 << 20;

/// The handlers for one selector, or with none for the document.
#[derive(Deserialize)]
struct Handlers {
    selector: Option<String>,
    names: Vec<String>,
}

/// A method's name, its text, a second text, and whether the first is HTML.
type Edit = (String, String, String, bool);

/// What one of the two parsers does at each call.
enum Pass {
    /// The calls so far, each as JSON with a comma after it.
    Reading(String),
    Editing(VecDeque<Vec<Edit>>),
}

#[derive(Clone)]
struct Calls(Rc<RefCell<Pass>>);

/// Makes each edit with the method of its name: one of `$content` takes content, and `$other` tries the rest.
macro_rules! apply {
    ($token:ident, $edits:expr, [$($content:ident),*], $($other:pat => $work:expr),*) => {{
        for (method, first, second, is_html) in $edits {
            match (&*method, first, second) {
                $((stringify!($content), text, _) => {
                    $token.$content(&text, if is_html { ContentType::Html } else { ContentType::Text })
                })*
                $($other => $work,)*
                _ => return Err("There is no such edit.".into()),
            }
        }
        Ok(())
    }};
}

impl Calls {
    /// Notes a call, or gives its edits. Calls for one token have the same `place`.
    fn meet(
        &self,
        kind: &str,
        index: usize,
        place: usize,
        about: impl FnOnce() -> Value,
    ) -> Result<Vec<Edit>, &'static str> {
        match &mut *self.0.borrow_mut() {
            Pass::Reading(calls) if calls.len() > LARGEST_RESULT => Err("The page calls too many handlers at once."),
            Pass::Reading(calls) => {
                *calls += &format!("{},", json!([kind, index, place, about()]));
                Ok(Vec::new())
            }
            Pass::Editing(edits) => Ok(edits.pop_front().unwrap_or_default()),
        }
    }

    fn element(&self, index: usize, element: &mut Element) -> HandlerResult {
        let place = element.source_location().bytes().start;
        let edits = self.meet("element", index, place, || {
            let attributes: Vec<_> = element.attributes().iter().map(|it| [it.name(), it.value()]).collect();
            json!([element.tag_name(), attributes, element.namespace_uri(), element.can_have_content()])
        })?;
        // Only JavaScript knows whether it wants this, and both parsers must call alike.
        if let Some(handlers) = element.end_tag_handlers() {
            let calls = self.clone();
            handlers.push(Box::new(move |tag: &mut EndTag| calls.end_tag(index, place, tag)));
        }
        apply!(element, edits, [before, after, prepend, append, replace, set_inner_content],
            ("remove", ..) => element.remove(),
            ("remove_and_keep_content", ..) => element.remove_and_keep_content(),
            ("rename", name, _) => element.set_tag_name(&name)?,
            ("set_attribute", name, value) => element.set_attribute(&name, &value)?,
            ("remove_attribute", name, _) => element.remove_attribute(&name))
    }

    fn end_tag(&self, index: usize, element: usize, tag: &mut EndTag) -> HandlerResult {
        let edits = self.meet("endTag", index, element, || json!([tag.name()]))?;
        apply!(tag, edits, [before, after], ("remove", ..) => tag.remove(), ("rename", name, _) => tag.set_name(name))
    }

    fn comment(&self, index: usize, comment: &mut Comment) -> HandlerResult {
        let edits =
            self.meet("comments", index, comment.source_location().bytes().start, || json!([comment.text()]))?;
        apply!(comment, edits, [before, after, replace],
            ("remove", ..) => comment.remove(),
            ("set_text", text, _) => comment.set_text(&text)?)
    }

    fn text(&self, index: usize, text: &mut TextChunk) -> HandlerResult {
        let place = text.source_location().bytes().start;
        let edits = self.meet("text", index, place, || json!([text.as_str(), text.last_in_text_node()]))?;
        apply!(text, edits, [before, after, replace], ("remove", ..) => text.remove())
    }

    fn doctype(&self, index: usize, it: &mut Doctype) -> HandlerResult {
        Ok(self.meet("doctype", index, 0, || json!([it.name(), it.public_id(), it.system_id()])).map(drop)?)
    }

    fn end(&self, index: usize, end: &mut DocumentEnd) -> HandlerResult {
        apply!(end, self.meet("end", index, 0, || json!([]))?, [append],)
    }

    fn settings(&self, all: &[Handlers]) -> Result<Settings<'static, 'static>, JsErrorBox> {
        let mut settings = Settings::new();
        for (index, Handlers { selector, names }) in all.iter().enumerate() {
            let (mut own, mut document) = (ElementContentHandlers::default(), DocumentContentHandlers::default());
            for (name, calls) in names.iter().map(|name| (name, self.clone())) {
                match (&**name, selector) {
                    ("element", Some(_)) => own = own.element(move |it: &mut Element| calls.element(index, it)),
                    ("comments", Some(_)) => own = own.comments(move |it: &mut Comment| calls.comment(index, it)),
                    ("text", Some(_)) => own = own.text(move |it: &mut TextChunk| calls.text(index, it)),
                    ("comments", _) => document = document.comments(move |it: &mut Comment| calls.comment(index, it)),
                    ("text", _) => document = document.text(move |it: &mut TextChunk| calls.text(index, it)),
                    ("doctype", _) => document = document.doctype(move |it: &mut Doctype| calls.doctype(index, it)),
                    _ => document = document.end(move |it: &mut DocumentEnd| calls.end(index, it)),
                }
            }
            settings = match selector {
                Some(text) => settings.append_element_content_handler((Cow::Owned(parse(text)?), own)),
                None => settings.append_document_content_handler(document),
            };
        }
        Ok(settings.with_memory_settings(MemorySettings::new().with_max_allowed_memory_usage(MOST_MEMORY)))
    }
}

fn parse(selector: &str) -> Result<Selector, JsErrorBox> {
    // The parser recurses into brackets.
    if selector.matches('(').count() > 100 {
        return Err(JsErrorBox::type_error("Parser error: The selector has too many brackets."));
    }
    selector.parse().map_err(|error| JsErrorBox::type_error(format!("Parser error: {error}")))
}

type Sink = Box<dyn FnMut(&[u8])>;

struct Parser {
    /// Gone once it has ended or failed.
    rewriter: Option<HtmlRewriter<'static, Sink>>,
    calls: Calls,
}

impl Parser {
    /// No bytes mean the end.
    fn write(&mut self, piece: &[u8]) -> Result<(), JsErrorBox> {
        let mut rewriter = self.rewriter.take().ok_or_else(closed)?;
        let written = if piece.is_empty() {
            rewriter.end()
        } else {
            rewriter.write(piece).map(|()| self.rewriter = Some(rewriter))
        };
        written.map_err(|error| JsErrorBox::type_error(format!("Parser error: {error}")))
    }
}

struct Rewriter {
    reader: Parser,
    editor: Parser,
    output: Rc<RefCell<Vec<u8>>>,
    /// Never touched: it stands for the parsers' own memory in the isolate's quota.
    _ballast: Bytes,
}

type Rewriters = HashMap<u32, Rewriter>;

fn closed() -> JsErrorBox {
    JsErrorBox::type_error("This HTMLRewriter's stream is closed, or belongs to another request.")
}

fn rewriter(state: &mut OpState, id: u32) -> Result<&mut Rewriter, JsErrorBox> {
    turn::current(state)?.own::<Rewriters>().get_mut(&id).ok_or_else(closed)
}

#[op2(fast)]
pub fn op_check_selector(#[string] selector: &str) -> Result<(), JsErrorBox> {
    parse(selector).map(drop)
}

#[op2]
pub fn op_rewriter_open(
    state: &mut OpState,
    #[serde] handlers: Vec<Handlers>,
    #[string] charset: &str,
) -> Result<u32, JsErrorBox> {
    let encoding =
        encoding_rs::Encoding::for_label_no_replacement(charset.as_bytes()).and_then(AsciiCompatibleEncoding::new);
    let encoding = encoding
        .ok_or_else(|| JsErrorBox::type_error("Parser error: Unknown character encoding has been provided."))?;
    let has_esi = turn::current(state)?.bundle.compatibility.has("html_rewriter_treats_esi_include_as_void_tag");
    let parser = |pass, sink: Sink| {
        let calls = Calls(Rc::new(RefCell::new(pass)));
        let settings = calls.settings(&handlers)?.with_encoding(encoding).with_enable_esi_tags(has_esi);
        Ok::<_, JsErrorBox>(Parser { rewriter: Some(HtmlRewriter::new(settings, sink)), calls })
    };
    let output = Rc::<RefCell<Vec<u8>>>::default();
    let written = output.clone();
    let reader = parser(Pass::Reading(String::new()), Box::new(|_| {}))?;
    let editor = parser(Pass::Editing(VecDeque::new()), Box::new(move |bytes| written.borrow_mut().extend(bytes)))?;
    let turns = state.borrow_mut::<Turns>();
    let (id, ballast) = (turns.next_id(), turns.quota.charge(vec![0; 256 << 10])?);
    turn::current(state)?.own::<Rewriters>().insert(id, Rewriter { reader, editor, output, _ballast: ballast });
    Ok(id)
}

/// The calls that a piece is due, as a list in JSON.
#[op2]
#[string]
pub fn op_rewriter_read(state: &mut OpState, id: u32, #[buffer] piece: &[u8]) -> Result<String, JsErrorBox> {
    let reader = &mut rewriter(state, id)?.reader;
    reader.write(piece)?;
    let Pass::Reading(calls) = reader.calls.0.replace(Pass::Reading(String::new())) else { return Err(closed()) };
    Ok(format!("[{}]", calls.trim_end_matches(',')))
}

/// What becomes of the same piece, given the edits of each call.
#[op2]
#[buffer]
pub fn op_rewriter_edit(
    state: &mut OpState,
    id: u32,
    #[buffer] piece: &[u8],
    #[string] edits: &str,
) -> Result<Vec<u8>, JsErrorBox> {
    let Rewriter { editor, output, .. } = rewriter(state, id)?;
    let edits = serde_json::from_str(edits).map_err(|error| JsErrorBox::type_error(error.to_string()))?;
    editor.calls.0.replace(Pass::Editing(edits));
    editor.write(piece).map(|()| output.take())
}

#[op2(fast)]
pub fn op_rewriter_close(state: &mut OpState, id: u32) {
    if let Ok(exchange) = turn::current(state) {
        exchange.own::<Rewriters>().remove(&id);
    }
}

//! V8's code cache for a Worker's own files. It is made once, at deploy, so that no server parses them.
//!
//! Nothing is run to make it, so it holds no secret, and a Worker's global scope still runs in each isolate.
//! V8 marks it with its version and flags. A V8 that differs in either ignores it, and compiles the text.

use deno_core::v8::script_compiler::{self, CompileOptions, NoCacheReason, Source};
use deno_core::v8::{self, Local, Module, PinScope};
use edge_workers_api::modules;
use edgelab_bundle::{Bundle, Code, ModuleKind, Syntax};

/// Every function of a Worker up to this size is compiled. In a larger one, most would never be called.
const COMPILED_WHOLE: usize = 256 << 10;
/// Every server holds it. The files beyond this are compiled there.
const MOST_CODE: usize = 8 << 20;

pub fn make(scope: &mut PinScope, bundle: &Bundle) -> Vec<Code> {
    let script = (bundle.syntax == Syntax::Module).then_some((&bundle.script.file, bundle.script.source.as_bytes()));
    let others = bundle.modules.iter().filter(|module| module.kind == ModuleKind::EsModule);
    let files = script.into_iter().chain(others.map(|module| (&module.name, &*module.contents)));
    let mut room = MOST_CODE;
    let made = files.filter_map(|(file, text)| {
        // A file that does not parse is for its importer to report.
        v8::tc_scope!(let scope, scope);
        let options = if bundle.size() <= COMPILED_WHOLE {
            CompileOptions::EagerCompile
        } else {
            CompileOptions::NoCompileOptions
        };
        let module = compile_with(scope, file, text, None, options)?;
        let bytes = module.get_unbound_module_script(scope).create_code_cache()?.to_vec();
        room = room.checked_sub(bytes.len())?;
        Some(Code { file: file.clone(), bytes: bytes.into() })
    });
    made.collect()
}

/// `None` means that an exception is pending.
pub fn compile<'s>(
    scope: &mut PinScope<'s, '_>,
    bundle: &Bundle,
    file: &str,
    text: &[u8],
) -> Option<Local<'s, Module>> {
    match bundle.code.iter().find(|code| code.file == file) {
        Some(code) => compile_with(scope, file, text, Some(&code.bytes), CompileOptions::ConsumeCodeCache),
        None => compile_with(scope, file, text, None, CompileOptions::NoCompileOptions),
    }
}

fn compile_with<'s>(
    scope: &mut PinScope<'s, '_>,
    file: &str,
    text: &[u8],
    code: Option<&[u8]>,
    options: CompileOptions,
) -> Option<Local<'s, Module>> {
    let text = v8::String::new_from_utf8(scope, text, v8::NewStringType::Normal)?;
    let origin = modules::origin(scope, file, true)?;
    let mut source = match code {
        Some(code) => Source::new_with_cached_data(text, Some(&origin), v8::CachedData::new(code)),
        None => Source::new(text, Some(&origin)),
    };
    script_compiler::compile_module2(scope, &mut source, options, NoCacheReason::NoReason)
}

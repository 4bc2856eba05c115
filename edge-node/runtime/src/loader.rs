//! What an `import` may reach.

use deno_core::error::ModuleLoaderError;
use deno_core::{
    ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleLoader, ModuleSpecifier, ResolutionKind,
};
use deno_error::JsErrorBox;

/// A Worker is one module and imports nothing. The runtime's lazy modules import each other.
pub struct NoImports;

fn refusal(specifier: &str) -> ModuleLoaderError {
    JsErrorBox::type_error(format!("No such module {specifier:?}: bundle the Worker into one file."))
}

impl ModuleLoader for NoImports {
    fn resolve(
        &self,
        specifier: &str,
        referrer: &str,
        kind: ResolutionKind,
    ) -> Result<ModuleSpecifier, ModuleLoaderError> {
        let ours = referrer.starts_with("ext:");
        if !ours && kind != ResolutionKind::MainModule {
            return Err(refusal(specifier));
        }
        // An `ext:` URL has no path for `Url::join` to work on.
        match (specifier.strip_prefix("./"), referrer.rsplit_once('/')) {
            (Some(file), Some((folder, _))) => ModuleSpecifier::parse(&format!("{folder}/{file}")),
            _ => ModuleSpecifier::parse(specifier),
        }
        .map_err(JsErrorBox::from_err)
    }

    fn load(
        &self,
        module: &ModuleSpecifier,
        _: Option<&ModuleLoadReferrer>,
        _: ModuleLoadOptions,
    ) -> ModuleLoadResponse {
        ModuleLoadResponse::Sync(Err(refusal(module.as_str())))
    }
}

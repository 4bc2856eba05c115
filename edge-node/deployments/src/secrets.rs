//! A Worker's secrets. They have a record of their own, apart from its code, so that the log can drop them and
//! keep the code. A server joins the two.

use std::collections::BTreeMap;

use edgelab_bundle::{Binding, Bundle};

use crate::{Error, Result};

/// Values by name.
pub type Secrets = BTreeMap<String, String>;

/// The most that one Worker's secrets may hold, names and values together.
pub const MAX_SIZE: usize = 1 << 20;
const LONGEST_NAME: usize = 255;

/// Takes the secrets out of a bundle.
pub(crate) fn take(bundle: &mut Bundle) -> Secrets {
    let mut secrets = Secrets::new();
    bundle.bindings.retain(|name, binding| {
        let Binding::Secret { value } = binding else { return true };
        secrets.insert(name.clone(), std::mem::take(value));
        false
    });
    secrets
}

pub(crate) fn bind(bundle: &mut Bundle, secrets: Secrets) {
    bundle.bindings.extend(secrets.into_iter().map(|(name, value)| (name, Binding::Secret { value })));
}

/// The error does not repeat the name, which may be a value that was typed in the wrong place.
pub fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_$.-".contains(c);
    if (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Error::Refused(format!("a secret's name is 1 to {LONGEST_NAME} letters, digits, `_`, `$`, `.` and `-`")))
}

/// Whether a Worker can have these secrets, beside the bindings of its code if it has any.
pub(crate) fn check(secrets: &Secrets, code: Option<&Bundle>) -> Result<()> {
    if secrets.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_SIZE {
        return Err(Error::Refused(format!("a Worker's secrets may hold {} MiB together", MAX_SIZE >> 20)));
    }
    for name in secrets.keys() {
        check_name(name)?;
        if !matches!(code.and_then(|code| code.bindings.get(name)), None | Some(Binding::Var { .. })) {
            return Err(Error::Refused(format!("`{name}` cannot be both a secret and another binding")));
        }
    }
    Ok(())
}

/// Takes the secrets out of a bundle that is to be deployed, and gives all that its Worker will then have.
pub(crate) fn merge(bundle: &mut Bundle, mut secrets: Secrets) -> Result<Secrets> {
    secrets.extend(take(bundle));
    check(&secrets, Some(bundle))?;
    let missing = bundle.required_secrets.iter().filter(|name| !secrets.contains_key(*name));
    let missing: Vec<String> = missing.map(|name| name.escape_debug().to_string()).collect();
    if !missing.is_empty() {
        let (worker, missing) = (&bundle.name, missing.join(", "));
        return Err(Error::Refused(format!(
            "`{worker}` requires secrets that are not set: {missing}. \
             Set each with `edgelab secret put NAME --name {worker}`, or deploy with `--secrets-file FILE`"
        )));
    }
    Ok(secrets)
}

use edgelab_bundle::Binding;

use super::*;

fn secrets(built: Built) -> Vec<String> {
    let secret = |(name, binding)| match binding {
        Binding::Secret { value } => Some(format!("{name}={value}")),
        _ => None,
    };
    built.bundle.bindings.into_iter().filter_map(secret).collect()
}

#[test]
fn values_are_read_as_wrangler_reads_them() {
    let text = r#"# Not for git.
A=pa$HOME word # a comment
export B = 'x#y\n'
C="one\ntwo" # another
D="-----BEGIN
KEY-----"
E=
F="{"a":1}"
G: `it's`
H=a=b==
I="C:\dir\"
"#;
    let expected = [
        "A=pa$HOME word",
        r"B=x#y\n",
        "C=one\ntwo",
        "D=-----BEGIN\nKEY-----",
        "E=",
        r#"F={"a":1}"#,
        "G=it's",
        "H=a=b==",
        r"I=C:\dir\",
    ];
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.trim_end().into(), windows.into_bytes(), utf16] {
        let folder = Folder::configured("vars.A = 'public'");
        folder.write(".dev.vars", bytes);
        assert_eq!(secrets(folder.built()), expected);
    }
}

#[test]
fn a_bad_line_is_named_and_not_shown() {
    let folder = Folder::configured("services = [{ binding = 'AUTH', service = 'auth' }]");
    for (text, error) in [
        ("A=1\nhunter2\n", ".dev.vars:2: this line is not NAME=value"),
        ("A=\"hunter2\nB=2", ".dev.vars:1: this value's quote is never closed"),
        ("\nAUTH=hunter2", ".dev.vars:2: `AUTH` is already the name of a binding"),
    ] {
        folder.write(".dev.vars", text);
        assert_eq!(folder.refused(), error);
    }
}

#[test]
fn the_most_specific_file_is_taken() {
    let folder = Folder::configured("");
    let in_staging = || secrets(folder.build("", &in_env("staging")).unwrap());
    folder.write(".env", "A=env\nB=env");
    folder.write(".env.staging", "B=staging");
    assert_eq!(in_staging(), ["A=env", "B=staging"]);
    folder.write(".dev.vars", "C=all");
    assert_eq!(in_staging(), ["C=all"]);
    folder.write(".dev.vars.staging", "D=staging");
    assert_eq!(in_staging(), ["D=staging"]);
}

#[test]
fn a_list_of_required_secrets_limits_them() {
    let folder = Folder::configured("secrets.required = ['A', 'B']");
    folder.write(".dev.vars", "A=1\nC=3");
    let built = folder.built();
    assert_eq!(built.warnings, ["wrangler.toml:3: the secret `B` is required, and is not in .dev.vars"]);
    assert_eq!(secrets(built), ["A=1"]);
}

use edgelab_bundle::Binding;

use super::*;

fn secrets(built: Built) -> Vec<String> {
    let secret = |(name, binding)| match binding {
        Binding::Secret { value } => Some(format!("{name}={value}")),
        _ => None,
    };
    built.bundle.bindings.into_iter().filter_map(secret).collect()
}

fn under_dev(folder: &Folder, env: Option<&str>) -> Result<Built, String> {
    folder.build("", &Options { dev: true, env: env.map(Into::into), ..Options::default() })
}

fn with_file(folder: &Folder, contents: impl AsRef<[u8]>) -> Result<Built, String> {
    folder.write("keys", contents);
    folder.build("", &Options { secrets_file: Some(folder.path("keys")), ..Options::default() })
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
        assert_eq!(secrets(under_dev(&folder, None).unwrap()), expected);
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
        assert_eq!(under_dev(&folder, None).unwrap_err(), error);
    }
}

#[test]
fn the_most_specific_file_is_taken() {
    let folder = Folder::configured("");
    let in_staging = || secrets(under_dev(&folder, Some("staging")).unwrap());
    folder.write(".env", "A=env\nB=env");
    folder.write(".env.staging", "B=staging");
    assert_eq!(in_staging(), ["A=env", "B=staging"]);
    folder.write(".dev.vars", "C=all");
    assert_eq!(in_staging(), ["C=all"]);
    folder.write(".dev.vars.staging", "D=staging");
    assert_eq!(in_staging(), ["D=staging"]);
}

#[test]
fn variables_are_filled_in_only_in_dot_env() {
    let (folder, text) = (Folder::configured(""), "A=db\nB=${A}:${NO_SUCH_PORT:-5432}/$A");
    folder.write(".env", text);
    assert_eq!(secrets(under_dev(&folder, None).unwrap()), ["A=db", "B=db:5432/$A"]);
    folder.write(".env", "A=${B?unset}");
    assert!(under_dev(&folder, None).unwrap_err().starts_with(".env:1: write a variable as"));
    folder.write(".dev.vars", text);
    assert_eq!(secrets(under_dev(&folder, None).unwrap())[1], "B=${A}:${NO_SUCH_PORT:-5432}/$A");
}

#[test]
fn a_list_of_required_secrets_limits_them() {
    let folder = Folder::configured("secrets.required = ['A', 'B']");
    folder.write(".dev.vars", "A=1\nC=3");
    let built = under_dev(&folder, None).unwrap();
    assert_eq!(built.warnings, ["wrangler.toml:3: the secret `B` is required, and is not in .dev.vars"]);
    assert_eq!(secrets(built), ["A=1"]);
}

#[test]
fn a_deployment_holds_nothing_from_the_files_of_dev() {
    for file in [".dev.vars", ".env", ".env.local"] {
        let folder = Folder::configured("vars.A = 'public'\nsecrets.required = ['B']");
        folder.write(file, "A=hunter2\nB=hunter2\nnot even a line that `dev` could read");
        let built = folder.built();
        assert_eq!(Vec::from_iter(built.bundle.bindings), [("A".into(), Binding::Var { value: "public".into() })]);
        assert_eq!((built.bundle.required_secrets, built.warnings), (vec!["B".into()], vec![]));
        assert!(built.dev_secrets.unwrap().ends_with(file));
    }
}

#[test]
fn a_secrets_file_is_json_or_lines() {
    let folder = Folder::configured("secrets.required = ['A']");
    folder.write(".dev.vars", "C=3");
    for text in ["A=é\nB='2 #'\n", "\n{\n  \"A\": \"é\", \"B\": \"2 #\", \"C\": null\n}\n"] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.trim_end().into(), windows.into_bytes(), utf16] {
            assert_eq!(secrets(with_file(&folder, bytes).unwrap()), ["A=é", "B=2 #"]);
        }
    }
    for (text, error) in [
        ("# nothing", "keys holds no secret: write NAME=value on each line"),
        ("hunter2", "keys:1: this line is not NAME=value"),
        (r#"["hunter2"]"#, r#"keys: this is not an object, as in {"NAME": "value"}"#),
        (r#"{"A": 1234}"#, "keys: the value of `A` must be a string, in quotes"),
        (r#"{"A": hunter2}"#, "keys: expected value at line 1 column 7"),
    ] {
        assert_eq!(with_file(&folder, text).unwrap_err(), error);
    }
}

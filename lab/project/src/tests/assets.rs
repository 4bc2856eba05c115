//! Which files of a folder are served, and which folders are refused.

use std::os::unix::fs::symlink;

use edgelab_bundle::assets::Assets;

use super::*;

fn site(files: &[(&str, &str)]) -> Folder {
    Folder::with(&[&[("wrangler.toml", "assets.directory = 'public'"), ("public/a.txt", "a")], files].concat())
}

fn assets(folder: &Folder) -> Assets {
    folder.built().bundle.assets.unwrap()
}

#[test]
fn secrets_and_ignored_files_stay_at_home() {
    let names =
        ["public/.env", "public/x/.dev.vars.live", "public/.git/HEAD", "public/x/b.MAP", "public/.well-known/é"];
    let folder = site(&names.map(|name| (name, "a")));
    folder.write("public/.assetsignore", "\u{feff}*.map\r\n");
    let assets = assets(&folder);
    assert_eq!(Vec::from_iter(assets.files.keys()), ["/.well-known/é", "/a.txt"]);
    assert_eq!(assets.contents.len(), 1, "equal files are one");
}

#[test]
fn no_link_leads_out_of_the_folder() {
    let folder = site(&[]);
    symlink("a.txt", folder.path("public/b.txt")).unwrap();
    assert!(assets(&folder).files.contains_key("/b.txt"));
    for (link, target) in
        [("public/c", "../wrangler.toml"), ("public/c", ".."), ("public/_headers", "../wrangler.toml")]
    {
        symlink(target, folder.path(link)).unwrap();
        assert_has(&folder.refused(), link);
        fs::remove_file(folder.path(link)).unwrap();
    }
}

#[test]
fn cloudflares_limits_are_ours() {
    let folder = site(&[]);
    fs::File::create(folder.path("public/big")).unwrap().set_len(Assets::LARGEST_FILE as u64 + 1).unwrap();
    assert_has(&folder.refused(), "public/big: it is larger than the limit of 25 MiB");
    let lines: String = (0..101).map(|number| format!("/{number}/* /a\n")).collect();
    assert_has(&site(&[("public/_redirects", &lines)]).refused(), "the limit is 100");
}

#[test]
fn rules_read_alike_whichever_editor_saved_them_and_a_bad_line_is_named() {
    let texts = [("public/_redirects", "# moved\n/a /b 301\n/c\n"), ("public/_headers", "/*\n  X-A: b\n")];
    let clean = site(&texts).built();
    assert_has(&clean.warnings[0], "_redirects:3: this line is ignored");
    let folder = site(&[]);
    for (name, text) in texts {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n").replace(' ', "\t"));
        folder.write(name, windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    }
    assert_eq!(Some(assets(&folder)), clean.bundle.assets);
}

use edgelab_bundle::assets::{Hash, Html, Redirect};

use super::*;

/// Each file's type is its name.
fn site(names: &str, assets: Assets) -> Site {
    let file = |name: &str| (format!("/{name}"), File { hash: Hash::of(b""), content_type: Some(name.into()) });
    let assets = Some(Assets { files: names.split(' ').map(file).collect(), not_found: NotFound::Page, ..assets });
    Site::of(&Bundle { assets, ..Bundle::from_module("site".parse().unwrap(), "", "") }.into()).unwrap()
}

fn answer(site: &Site, path: &str) -> String {
    let request = Request::get(format!("http://a.test{path}")).body(Body::default()).unwrap();
    let response = site.fetch(&request, &[(Hash::of(b""), Default::default())].into());
    let what = response.headers().get(LOCATION).or(response.headers().get(CONTENT_TYPE));
    format!("{}:{}", response.status().as_u16(), what.map_or("", |it| it.to_str().unwrap()))
}

#[test]
fn each_spelling_of_a_page_is_answered_as_by_wrangler() {
    let mut lines = include_str!("recorded.txt").lines().skip(1);
    let names = lines.next().unwrap().strip_prefix("files ").unwrap();
    let modes = [Html::AutoTrailingSlash, Html::ForceTrailingSlash, Html::DropTrailingSlash, Html::None];
    let sites = modes.map(|html| site(names, Assets { html, ..Assets::default() }));
    for words in lines.map(|line| Vec::from_iter(line.split_whitespace())) {
        assert_eq!(sites.each_ref().map(|site| answer(site, words[0])), words[1..], "{}", words[0]);
    }
}

#[test]
fn no_path_makes_a_redirect_to_another_host() {
    let redirects = vec![Redirect { from: "/old/*".into(), to: "/:splat".into(), status: 301 }];
    let site = site("b.test/index.html", Assets { redirects, ..Assets::default() });
    let answers = ["//b.test", "/%2fb.test", "/old//b.test", "/old/\\b.test"].map(|path| answer(&site, path));
    assert_eq!(answers, ["307:/b.test/", "307:/b.test/", "301:/b.test", "301:/b.test"]);
}

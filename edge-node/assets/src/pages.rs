//! From a path to a file. A page has one proper path, and its other spellings lead there.

use edgelab_bundle::assets::{Assets, File, Html, NotFound};
use http::StatusCode;

pub enum Found<'a> {
    File(StatusCode, &'a File),
    /// The page's proper path.
    Elsewhere(String),
}

/// The two files that the page `/a` may be: `/a.html` and `/a/index.html`.
const BESIDE: &str = ".html";
const INSIDE: &str = "/index.html";

pub fn find<'a>(assets: &'a Assets, path: &str, not_found: NotFound) -> Option<Found<'a>> {
    let drops_base_slash = assets.html == Html::DropTrailingSlash && !assets.base.is_empty();
    if assets.html != Html::None && assets.files.contains_key(INSIDE) && matches!(path, "" | "/") {
        let proper = if drops_base_slash { "" } else { "/" };
        return Some(if path == proper {
            Found::File(StatusCode::OK, &assets.files[INSIDE])
        } else {
            Found::Elsewhere(proper.into())
        });
    }
    let ok = |file| Found::File(StatusCode::OK, file);
    let exact = assets.files.get(path);
    let is_page = path.ends_with(BESIDE) || exact.is_none();
    // `/a.html` is first of all the file of that name, and only then a proper path of `/a.html.html`.
    let as_spelling = || proper_path(assets, path).filter(|proper| is_page && proper != path).map(Found::Elsewhere);
    let found = match exact {
        Some(file) => as_spelling().or(Some(ok(file))),
        None => served_at(assets, path).map(ok).or_else(as_spelling),
    };
    found.or_else(|| fall_back(assets, path, not_found))
}

/// The page whose proper path this is.
fn served_at<'a>(assets: &'a Assets, path: &str) -> Option<&'a File> {
    let (stem, has_slash) = path.strip_suffix('/').map_or((path, false), |stem| (stem, true));
    let endings: &[&str] = match (assets.html, has_slash) {
        _ if path.ends_with("/index") => &[],
        (Html::None, _) => &[],
        (Html::DropTrailingSlash, true) if stem.is_empty() => &[INSIDE],
        (Html::AutoTrailingSlash, true) => &[INSIDE],
        (Html::AutoTrailingSlash, false) => &[BESIDE],
        (Html::ForceTrailingSlash, true) => &[INSIDE, BESIDE],
        (Html::DropTrailingSlash, false) => &[BESIDE, INSIDE],
        (Html::ForceTrailingSlash, false) | (Html::DropTrailingSlash, true) => &[],
    };
    endings.iter().find_map(|ending| assets.files.get(&format!("{stem}{ending}")))
}

/// Where the page is served that `path` is a spelling of. A page that another has displaced has no proper path.
fn proper_path(assets: &Assets, path: &str) -> Option<String> {
    let spellings = [(INSIDE, true), ("/index", true), ("/", true), (BESIDE, false), ("", false)];
    let readings = spellings.into_iter().filter_map(|(end, names_folder)| {
        let (stem, endings) = (path.strip_suffix(end)?, if names_folder { [INSIDE, BESIDE] } else { [BESIDE, INSIDE] });
        Some(endings.map(|ending| (stem, ending)))
    });
    readings.flatten().find_map(|(stem, ending)| {
        let file = assets.files.get(&format!("{stem}{ending}"))?;
        let has_slash = match assets.html {
            Html::AutoTrailingSlash => ending == INSIDE,
            html => html == Html::ForceTrailingSlash || stem.is_empty(),
        };
        let proper = format!("{stem}{}", if has_slash { "/" } else { "" });
        let is_there = served_at(assets, &proper).is_some_and(|served| std::ptr::eq(served, file));
        let is_taken = assets.files.contains_key(&proper);
        // A file that exists is never sent to another's page.
        let is_another = assets.files.get(path).is_some_and(|exact| !std::ptr::eq(exact, file));
        (is_there && !is_taken && !is_another).then_some(proper)
    })
}

fn fall_back<'a>(assets: &'a Assets, path: &str, not_found: NotFound) -> Option<Found<'a>> {
    match not_found {
        NotFound::None => None,
        NotFound::SinglePageApplication => Some(Found::File(StatusCode::OK, assets.files.get(INSIDE)?)),
        NotFound::Page => {
            let folders = path.rmatch_indices('/').map(|(end, _)| &path[..end]).chain([""]);
            let mut pages = folders.filter_map(|folder| assets.files.get(&format!("{folder}/404.html")));
            Some(Found::File(StatusCode::NOT_FOUND, pages.next()?))
        }
    }
}

use std::collections::HashSet;

use super::*;

fn with(date: Option<&str>, flags: &[&str]) -> Result<Compatibility, BadFlag> {
    let mut compatibility = Compatibility { date: date.map(Into::into), flags: Vec::new() };
    flags.iter().try_for_each(|flag| compatibility.add_flag(flag))?;
    Ok(compatibility)
}

#[test]
fn a_change_is_on_from_its_date_unless_a_flag_says_otherwise() {
    let has = |date, flags: &[&str]| with(Some(date), flags).unwrap().has("delete_all_deletes_alarm");
    assert!(!has("2026-02-23", &[]) && has("2026-02-24", &[]));
    assert!(has("2021-01-01", &["delete_all_deletes_alarm"]) && !has("2026-12-01", &["delete_all_preserves_alarm"]));
    assert!(!with(Some("9999-12-31"), &[]).unwrap().has("nodejs_als"));
}

#[test]
fn one_flag_brings_another_from_its_date() {
    let has = |date, flags: &[&str]| with(Some(date), flags).unwrap().has("nodejs_compat_populate_process_env");
    assert!(has("2025-04-01", &["nodejs_compat"]) && has("2026-08-04", &[]));
    assert!(!has("2025-03-31", &["nodejs_compat"]) && !has("2026-08-03", &[]));
    assert!(!has("2026-08-04", &["nodejs_compat_do_not_populate_process_env"]));
    assert!(with(Some("2024-01-01"), &["nodejs_compat_v2"]).unwrap().has("nodejs_compat"));
}

#[test]
fn with_no_date_node_and_blobs_need_their_flags() {
    let lone = Compatibility::default();
    assert!(lone.has("url_standard") && lone.has("delete_all_deletes_alarm"));
    assert!(!lone.has("nodejs_compat") && !lone.has("websocket_standard_binary_type"));
    assert!(with(None, &["nodejs_compat"]).unwrap().has("nodejs_compat_v2"));
    assert_eq!(lone.forced().count(), 0);
}

#[test]
fn a_flag_that_cannot_take_effect_is_refused() {
    let unknown = |hint: &str| BadFlag::Unknown { hint: hint.into() };
    for (flags, why) in [
        (&["nodejs_compact"][..], unknown("; did you mean `nodejs_compat`?")),
        (&["webgpu"], unknown("")),
        (&["rpc", "rpc"], BadFlag::Repeated),
        (&["no_rpc", "rpc"], BadFlag::Contradicts("no_rpc")),
        (&["minimal_subrequests", "no_minimal_subrequests"], BadFlag::Contradicts("minimal_subrequests")),
        (&["do_not_capture_async_api_throws"], BadFlag::Unsupported),
        (&["urlpattern_original"], BadFlag::Unsupported),
        (&["pedantic_wpt"], BadFlag::Unsupported),
    ] {
        assert_eq!(with(None, flags), Err(why));
    }
    assert!(matches!(with(None, &[""]), Err(BadFlag::Unknown { .. })));
    assert!(with(None, &["urlpattern_standard", "non_pedantic_wpt", "no_queues_json_messages"]).is_ok());
}

#[test]
fn a_date_that_the_runtime_cannot_follow_says_where() {
    let forced = |date, flags: &[&str]| with(Some(date), flags).unwrap().forced().collect::<Vec<_>>();
    assert_eq!(forced("2024-03-31", &[]), ["unwrap_custom_thenables"]);
    assert_eq!(forced("2024-03-31", &["unwrap_custom_thenables"]), [""; 0]);
    assert_eq!(forced("2027-01-12", &["no_rpc_dispose_cancels_call"]), ["no_webcrypto_ed25519_spec_verify"]);
}

#[test]
fn no_flag_is_listed_twice() {
    let mut seen = HashSet::new();
    assert_eq!(flags().find(|(flag, _)| !seen.insert(*flag)), None);
}

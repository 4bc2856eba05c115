//! workerd's compatibility flags, as of its release 1.20261211, and what the runtime has of each.
//!
//! Those that workerd calls experimental are left out, since Cloudflare deploys no Worker that has one.

/// Which sides of a change the runtime has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Support {
    /// The old behaviour and the new. Code picks one with `has("ENABLING_FLAG")`, in Rust or JavaScript.
    Both,
    /// Only the new behaviour, and a program may rely on the old.
    New,
    /// Only the new behaviour, which corrects a corner of the old. An earlier date gets it without a warning.
    Corrected,
    /// Only the old behaviour.
    Old,
}

/// The date from which a change is on, the flag that enables it, and the flag that disables it, if there is one.
pub type Change = (&'static str, &'static str, &'static str);

pub const NEVER: &str = "never";

#[rustfmt::skip]
pub const CHANGES: &[(Support, &[Change])] = &[
    (Support::Both, &[
        ("2021-11-03", "formdata_parser_supports_files", "formdata_parser_converts_files_to_strings"),
        ("2021-11-10", "durable_object_fetch_requires_full_url", "durable_object_fetch_allows_relative_url"),
        ("2021-11-10", "fetch_refuses_unknown_protocols", "fetch_treats_unknown_protocols_as_http"),
        ("2021-11-10", "streams_byob_reader_detaches_buffer", "streams_byob_reader_does_not_detach_buffer"),
        ("2022-03-21", "global_navigator", "no_global_navigator"),
        ("2022-08-04", "r2_list_honor_include", ""),
        ("2022-10-31", "url_standard", "url_original"),
        ("2022-11-30", "streams_enable_constructors", "streams_disable_constructors"),
        ("2022-11-30", "transformstream_enable_standard_constructor", "transformstream_disable_standard_constructor"),
        ("2023-03-01", "http_headers_getsetcookie", "no_http_headers_getsetcookie"),
        ("2023-03-14", "response_redirect_url_standard", "response_redirect_url_original"),
        ("2023-07-01", "urlsearchparams_delete_has_value_arg", "no_urlsearchparams_delete_has_value_arg"),
        ("2023-08-01", "no_cf_botmanagement_default", "cf_botmanagement_default"),
        ("2023-08-01", "strict_compression_checks", "no_strict_compression_checks"),
        ("2023-12-01", "crypto_preserve_public_exponent", "no_crypto_preserve_public_exponent"),
        ("2024-03-04", "no_global_importscripts", "global_importscripts"),
        ("2024-03-18", "queues_json_messages", "no_queues_json_messages"),
        ("2024-03-26", "fetcher_no_get_put_delete", "fetcher_has_get_put_delete"),
        ("2024-04-03", "rpc", "no_rpc"),
        ("2024-04-29", "brotli_content_encoding", "no_brotli_content_encoding"),
        ("2024-05-13", "internal_stream_byob_return_view", "internal_stream_byob_return_undefined"),
        ("2024-06-03", "blob_standard_mime_type", "blob_legacy_mime_type"),
        ("2024-06-03", "fetch_standard_url", "fetch_legacy_url"),
        ("2024-10-14", "upper_case_all_http_methods", "no_upper_case_all_http_methods"),
        ("2024-11-11", "cache_option_enabled", "cache_option_disabled"),
        ("2025-04-01", "assets_navigation_prefers_asset_serving", "assets_navigation_has_no_effect"),
        ("2025-05-05", "enable_weak_ref", "disable_weak_ref"),
        ("2025-05-19", "enable_navigator_language", "disable_navigator_language"),
        ("2025-06-01", "allow_eval_during_startup", "disallow_eval_during_startup"),
        ("2025-08-01", "set_event_target_this", "no_set_event_target_this"),
        ("2025-08-15", "expose_global_message_channel", "no_expose_global_message_channel"),
        ("2025-09-01", "strip_authorization_on_cross_origin_redirect", "retain_authorization_on_cross_origin_redirect"),
        ("2025-11-17", "enable_ctx_exports", "disable_ctx_exports"),
        ("2026-01-13", "strip_bom_in_read_all_text", "do_not_strip_bom_in_read_all_text"),
        ("2026-01-20", "rpc_params_dup_stubs", "rpc_params_transfer_stubs"),
        ("2026-02-19", "fetch_iterable_type_support", "no_fetch_iterable_type_support"),
        ("2026-02-24", "delete_all_deletes_alarm", "delete_all_preserves_alarm"),
        ("2026-03-03", "websocket_close_reason_byte_limit", "no_websocket_close_reason_byte_limit"),
        ("2026-03-17", "websocket_standard_binary_type", "no_websocket_standard_binary_type"),
        ("2026-04-07", "web_socket_auto_reply_to_close", "web_socket_manual_reply_to_close"),
        ("2026-04-21", "enhanced_error_serialization", "legacy_error_serialization"),
        ("2026-08-04", "nodejs_compat", "no_nodejs_compat"),
        ("2026-08-04", "nodejs_compat_v2", "no_nodejs_compat_v2"),
        ("2026-09-15", "spec_compliant_dispatch_exceptions", "no_spec_compliant_dispatch_exceptions"),
        ("2026-11-17", "enable_request_signal", "disable_request_signal"),
        ("2026-12-22", "fetch_redirect_error", "no_fetch_redirect_error"),
        (NEVER, "cache_no_cache_enabled", "cache_no_cache_disabled"),
        (NEVER, "disallow_importable_env", "allow_importable_env"),
        (NEVER, "enable_nodejs_global_timers", "no_nodejs_global_timers"),
        (NEVER, "fetch_iterable_type_support_override_adjustment", "no_fetch_iterable_type_support_override_adjustment"),
        (NEVER, "global_fetch_strictly_public", "global_fetch_private_origin"),
        (NEVER, "html_rewriter_treats_esi_include_as_void_tag", ""),
        (NEVER, "no_resizable_array_buffer_in_blob", "resizable_array_buffer_in_blob"),
        (NEVER, "nodejs_als", "no_nodejs_als"),
        (NEVER, "nodejs_compat_populate_process_env", "nodejs_compat_do_not_populate_process_env"),
        (NEVER, "queue_consumer_no_wait_for_wait_until", "queue_consumer_wait_for_wait_until"),
        (NEVER, "request_signal_passthrough", "no_request_signal_passthrough"),
    ]),
    (Support::New, &[
        ("2022-01-31", "workers_api_getters_setters_on_prototype", "workers_api_getters_setters_on_instance"),
        ("2022-06-01", "dont_substitute_null_on_type_error", "substitute_null_on_type_error"),
        ("2022-10-31", "capture_async_api_throws", "do_not_capture_async_api_throws"),
        ("2023-08-01", "strict_crypto_checks", "no_strict_crypto_checks"),
        ("2024-04-01", "unwrap_custom_thenables", "no_unwrap_custom_thenables"),
    ]),
    (Support::Corrected, &[
        ("2024-09-02", "internal_writable_stream_abort_clears_queue", "internal_writable_stream_abort_does_not_clear_queue"),
        ("2024-09-26", "set_tostring_tag", "do_not_set_tostring_tag"),
        ("2024-10-14", "handle_cross_request_promise_resolution", "no_handle_cross_request_promise_resolution"),
        ("2024-12-16", "fixup-transform-stream-backpressure", "original-transform-stream-backpressure"),
        ("2025-05-01", "urlpattern_standard", "urlpattern_original"),
        ("2025-06-16", "bind_asynclocalstorage_snapshot_to_request", "do_not_bind_asynclocalstorage_snapshot_to-request"),
        ("2025-12-03", "enable_fast_jsg_struct", "disable_fast_jsg_struct"),
        ("2026-02-24", "text_decoder_replace_surrogates", "disable_text_decoder_replace_surrogates"),
        ("2026-03-03", "text_decoder_cjk_decoder", "disable_text_decoder_cjk_decoder"),
        ("2026-03-03", "unhandled_rejection_after_microtask_checkpoint", "no_unhandled_rejection_after_microtask_checkpoint"),
        ("2026-03-24", "encoder_stream_spec_compliant_backpressure", "no_encoder_stream_spec_compliant_backpressure"),
        ("2026-03-24", "writable_stream_spec_compliant_writer", "no_writable_stream_spec_compliant_writer"),
        ("2026-05-14", "workflows_preserve_non_retryable_error_message", "workflows_replace_non_retryable_error_message"),
        ("2026-10-01", "durable_object_io_tasks_prevent_eviction", "durable_object_io_tasks_do_not_prevent_eviction"),
        ("2026-11-17", "cache_option_preserves_cache_control", "cache_option_overrides_cache_control"),
        ("2026-11-17", "pipe_to_backward_propagation", "no_pipe_to_backward_propagation"),
        (NEVER, "enable_global_performance_classes", "disable_global_performance_classes"),
        (NEVER, "r2_public_beta_bindings", "r2_internal_beta_bindings"),
    ]),
    (Support::Old, &[
        ("2027-01-12", "rpc_dispose_cancels_call", "no_rpc_dispose_cancels_call"),
        ("2027-01-12", "webcrypto_ed25519_spec_verify", "no_webcrypto_ed25519_spec_verify"),
        (NEVER, "enable_streams_nodejs_v24_compat", "disable_streams_nodejs_v24_compat"),
        (NEVER, "fetch_invalid_response_type_error", "fetch_invalid_response_legacy_error"),
        (NEVER, "immutable_api_prototypes", "mutable_api_prototypes"),
        (NEVER, "nonclass_entrypoint_reuses_ctx_across_invocations", ""),
        (NEVER, "pedantic_wpt", "non_pedantic_wpt"),
        (NEVER, "wasm_esm_integration_builtins", ""),
        (NEVER, "websocket_standard_url_and_extensions", "websocket_legacy_url_and_extensions"),
    ]),
];

/// From the date, the first flag brings the second with it.
pub const IMPLIED: &[(&str, &str, &str)] = &[
    ("2024-09-23", "nodejs_compat", "nodejs_compat_v2"),
    ("2025-04-01", "nodejs_compat", "nodejs_compat_populate_process_env"),
    ("2025-08-07", "cache_option_enabled", "cache_no_cache_enabled"),
    ("2026-01-15", "fetch_iterable_type_support", "fetch_iterable_type_support_override_adjustment"),
    ("2026-02-10", "nodejs_compat", "enable_nodejs_global_timers"),
];

/// A Worker that names no date has this one,
pub const DEFAULT_DATE: &str = "2026-12-01";

/// but it needs a flag for each of these.
pub const NOT_BY_DEFAULT: &[&str] = &[
    "allow_eval_during_startup",
    "enable_request_signal",
    "nodejs_compat",
    "nodejs_compat_v2",
    "websocket_standard_binary_type",
];

/// The enabling and disabling flags of changes to things that edgelab does not have. Either is accepted.
#[rustfmt::skip]
pub const IRRELEVANT: &[(&str, &str)] = &[
    // Obsolete in workerd.
    ("durable_object_alarms", ""),
    ("tcp_sockets_support", ""),
    ("unique_ctx_per_invocation", ""),
    // Cloudflare's proxy, which is not in the path of a subrequest here.
    ("minimal_subrequests", "no_minimal_subrequests"),
    ("no_cots_on_external_fetch", "cots_on_external_fetch"),
    ("allow_custom_ports", "ignore_custom_ports"),
    ("request_cf_overrides_cache_rules", "no_request_cf_overrides_cache_rules"),
    ("cache_api_request_cf_overrides_cache_rules", "no_cache_api_request_cf_overrides_cache_rules"),
    ("cache_api_compat_flags", "no_cache_api_compat_flags"),
    ("auto_grpc_convert", ""),
    // workerd's loader of modules. There is one loader here.
    ("export_commonjs_default", "export_commonjs_namespace"),
    ("new_module_registry", "legacy_module_registry"),
    ("disable_top_level_await_in_require", "enable_top_level_await_in_require"),
    ("throw_on_unrecognized_import_assertion", "ignore_unrecognized_import_assertion"),
    ("require_returns_default_export", "require_returns_namespace"),
    ("wasm_source_url_support", "no_wasm_source_url_support"),
    // Which of Node's modules are workerd's own. wrangler fills in the others, and here the runtime has them all.
    ("nodejs_zlib", "no_nodejs_zlib"),
    ("enable_nodejs_process_v2", "disable_nodejs_process_v2"),
    ("enable_nodejs_http_modules", "disable_nodejs_http_modules"),
    ("enable_nodejs_http_server_modules", "disable_nodejs_http_server_modules"),
    ("enable_nodejs_fs_module", "disable_nodejs_fs_module"),
    ("enable_nodejs_os_module", "disable_nodejs_os_module"),
    ("remove_nodejs_compat_eol", "add_nodejs_compat_eol"),
    ("enable_nodejs_http2_module", "disable_nodejs_http2_module"),
    ("remove_nodejs_compat_eol_v22", "add_nodejs_compat_eol_v22"),
    ("remove_nodejs_compat_eol_v23", "add_nodejs_compat_eol_v23"),
    ("remove_nodejs_compat_eol_v24", "add_nodejs_compat_eol_v24"),
    ("enable_nodejs_console_module", "disable_nodejs_console_module"),
    ("enable_nodejs_vm_module", "disable_nodejs_vm_module"),
    ("enable_nodejs_perf_hooks_module", "disable_nodejs_perf_hooks_module"),
    ("enable_nodejs_domain_module", "disable_nodejs_domain_module"),
    ("enable_nodejs_v8_module", "disable_nodejs_v8_module"),
    ("enable_nodejs_tty_module", "disable_nodejs_tty_module"),
    ("enable_nodejs_punycode_module", "disable_nodejs_punycode_module"),
    ("enable_nodejs_cluster_module", "disable_nodejs_cluster_module"),
    ("enable_nodejs_child_process_module", "disable_nodejs_child_process_module"),
    ("enable_nodejs_worker_threads_module", "disable_nodejs_worker_threads_module"),
    ("enable_nodejs_stream_wrap_module", "disable_nodejs_stream_wrap_module"),
    ("enable_nodejs_wasi_module", "disable_nodejs_wasi_module"),
    ("enable_nodejs_dgram_module", "disable_nodejs_dgram_module"),
    ("enable_nodejs_inspector_module", "disable_nodejs_inspector_module"),
    ("enable_nodejs_trace_events_module", "disable_nodejs_trace_events_module"),
    ("enable_nodejs_readline_module", "disable_nodejs_readline_module"),
    ("enable_nodejs_repl_module", "disable_nodejs_repl_module"),
    ("enable_nodejs_sqlite_module", "disable_nodejs_sqlite_module"),
    ("nodejs_process_version_24", "no_nodejs_process_version_24"),
    // Python.
    ("python_workers", ""),
    ("python_external_packages", ""),
    ("python_workers_20250116", "no_python_workers_20250116"),
    ("python_workflows", "disable_python_workflows"),
    ("python_no_global_handlers", "disable_python_no_global_handlers"),
    ("python_workers_force_new_vendor_path", ""),
    ("python_dedicated_snapshot", "disable_python_dedicated_snapshot"),
    ("enable_python_external_sdk", "disable_python_external_sdk"),
    ("python_check_rng_state", "disable_python_check_rng_state"),
    ("python_workflows_implicit_dependencies", "no_python_workflows_implicit_dependencies"),
    ("python_request_headers_preserve_commas", "disable_python_request_headers_preserve_commas"),
    ("python_process_pth_files", "disable_python_process_pth_files"),
    ("python_workers_20260610", "no_python_workers_20260610"),
    ("python_workers_314", "no_python_workers_314"),
    ("python_shared_standard_library", ""),
    ("python_dedicated_snapshot_keep_import_caches", "no_python_dedicated_snapshot_keep_import_caches"),
    // Other APIs and bindings.
    ("web_socket_compression", "no_web_socket_compression"),
    ("dynamic_dispatch_tunnel_exceptions", "dynamic_dispatch_treat_exceptions_as_500"),
    ("vectorize_query_metadata_optional", "vectorize_query_original"),
    ("set_forwardable_email_full_headers", "set_forwardable_email_single_headers"),
    ("enable_validate_workflow_entrypoint", "disable_validate_workflow_entrypoint"),
    ("enable_email_sending_queuing", "disable_email_sending_queuing"),
    ("env_module_nullable_support", "no_env_module_nullable_support"),
    ("allow_irrevocable_stub_storage", ""),
    ("queue_expose_error_codes", "no_queue_expose_error_codes"),
    ("containers_pid_namespace", "no_containers_pid_namespace"),
    ("diagnostics_channel_has_subscribers_getter", "no_diagnostics_channel_has_subscribers_getter"),
    ("throw_on_not_implemented_tls_options", "no_throw_on_not_implemented_tls_options"),
    ("workflows_enable_fast_engine_creation", "workflows_disable_fast_engine_creation"),
    ("webcrypto_modern_algorithms", ""),
    ("temporal", "no_temporal"),
    ("udp_ingress", "no_udp_ingress"),
];

use serde_json::json;

use super::*;

fn load(file: impl AsRef<[u8]>, env: &[(&str, &str)]) -> Result<Config> {
    let folder = tempfile::tempdir().unwrap();
    let home = Home(folder.path().into());
    std::fs::write(home.config_file(), file).unwrap();
    let env = env
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect();
    Config::load(&Caller {
        home,
        cwd: folder.path().into(),
        env,
    })
}

fn key_of(model: &ModelChoice) -> Option<&str> {
    match &model.access {
        Ok(Access::Direct(connection)) => connection.api_key.as_ref().map(|key| key.expose()),
        other => panic!("not a direct model: {other:?}"),
    }
}

#[test]
fn variables_override_the_file_but_never_reach_a_fallback() {
    let file = json!({"model": "a", "apiKey": "file", "fallbacks": [{"model": "b", "baseUrl": "https://b.test"}]});
    let env = [
        ("VISION_API_KEY", "env\n"),
        ("VISION_API_BASE", "https://a.test"),
        ("VISION_TIMEOUT", "5"),
    ];
    let config = load(file.to_string(), &env).unwrap();
    assert_eq!(
        [key_of(&config.models[0]), key_of(&config.models[1])],
        [Some("env"), None]
    );
    assert_eq!(config.timeout, Duration::from_millis(5));
}

#[test]
fn files_saved_by_notepad_read_like_clean_ones() {
    let source = "\u{feff}{\r\n  \"maxImagesPerTurn\": 3\r\n}\r\n";
    let utf16: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [source.as_bytes(), &utf16] {
        assert_eq!(load(file, &[]).unwrap().max_images_per_turn, 3);
    }
}

#[test]
fn an_error_names_the_file_key_and_fix_but_not_the_value() {
    let message = load(
        r#"{"fallbacks": [{"model": "m", "headers": "sk-secret"}]}"#,
        &[],
    )
    .unwrap_err()
    .message;
    for part in [
        "vision-handoff.json",
        "\"fallbacks[0].headers\"",
        "Set it to an object of strings",
    ] {
        assert!(message.contains(part), "{message}");
    }
    assert!(!message.contains("sk-secret"));
    assert!(
        load("{}", &[("VISION_ENABLED", "maybe")])
            .unwrap_err()
            .message
            .starts_with("VISION_ENABLED ")
    );
}

#[test]
fn an_unset_variable_spoils_only_its_own_model() {
    let file =
        json!({"fallbacks": [{"model": "b", "baseUrl": "https://b.test", "apiKey": "${B_KEY}"}]});
    let config = load(file.to_string(), &[]).unwrap();
    assert_eq!(config.models[0].label, LOCAL_OCR);
    assert!(
        config.models[1]
            .access
            .as_ref()
            .unwrap_err()
            .message
            .contains("$B_KEY")
    );
}

#[test]
fn a_misspelt_key_is_pointed_out() {
    let warnings = load(r#"{"baseURL": "x", "_comment": "mine"}"#, &[])
        .unwrap()
        .warnings;
    assert!(
        matches!(&warnings[..], [only] if only.ends_with("Did you mean \"baseUrl\"?")),
        "{warnings:?}"
    );
}

#[test]
fn the_example_file_is_valid_and_has_no_unknown_key() {
    let config = load(
        include_str!("../../config.example.json"),
        &[("VISION_API_KEY", "k")],
    )
    .unwrap();
    assert_eq!(
        (key_of(&config.models[0]), config.warnings.len()),
        (Some("k"), 0)
    );
}

#[test]
fn variables_that_name_an_endpoint_win_over_any_provider_in_the_file() {
    let env = [
        ("VISION_BASE_URL", "http://localhost:1/v1"),
        ("VISION_MODEL", "google/gemma-3"),
    ];
    for provider in ["local", "pi", "google"] {
        let file = json!({"provider": provider, "model": "google/gemini"});
        let model = &load(file.to_string(), &env).unwrap().models[0];
        assert_eq!(model.label, "openai-compatible/google/gemma-3");
        assert!(matches!(model.access, Ok(Access::Direct(_))), "{provider}");
    }
}

#[test]
fn an_address_alone_means_the_model_that_was_last_used_there() {
    let env = [("VISION_BASE_URL", "http://localhost:1/v1")];
    let file =
        json!({"provider": "pi", "model": "google/gemini", "endpointModel": "anthropic/mine"});
    assert_eq!(
        load(file.to_string(), &env).unwrap().models[0].label,
        "anthropic/mine"
    );
    assert_eq!(
        load(file.to_string(), &[]).unwrap().models[0].label,
        "google/gemini"
    );
}

#[test]
fn an_endpoint_without_a_model_is_an_error_and_not_ocr() {
    let address = [("VISION_BASE_URL", "https://a.test")];
    let cases = [
        (json!({"baseUrl": "https://a.test"}), &[][..]),
        (json!({"provider": "anthropic", "apiKey": "k"}), &[]),
        (json!({}), &address),
        (
            json!({"provider": "pi", "model": "google/gemini"}),
            &address,
        ),
    ];
    for (file, env) in cases {
        let message = load(file.to_string(), env).unwrap_err().message;
        assert!(
            message.starts_with("\"model\" in ") && message.contains("is missing"),
            "{file}"
        );
    }
    let explicit = json!({"baseUrl": "https://a.test", "model": "local/ocr"});
    assert_eq!(
        load(explicit.to_string(), &[]).unwrap().models[0].label,
        LOCAL_OCR
    );
}

#[test]
fn the_home_folder_and_those_above_it_are_no_project() {
    let is_project = |cwd: &str| {
        let env = [("HOME".into(), "/home/u".into())].into();
        Caller {
            home: Home("/a".into()),
            cwd: cwd.into(),
            env,
        }
        .project()
        .is_some()
    };
    let folders = ["/", "/home", "/home/u", "/home/u/app", "/srv"];
    assert_eq!(folders.map(is_project), [false, false, false, true, true]);
}

#[test]
fn a_model_in_a_variable_stays_at_the_users_endpoint_after_one_of_pis_was_picked() {
    let file = json!({"provider": "pi", "model": "mock/eye", "baseUrl": "http://localhost:1/v1"});
    let config = load(file.to_string(), &[("VISION_MODEL", "google/gemma-3")]).unwrap();
    assert!(matches!(config.models[0].access, Ok(Access::Direct(_))));
}

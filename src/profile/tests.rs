use std::collections::BTreeSet;

use super::{FILES, PROFILES, Profile};

#[test]
fn every_profile_is_readable_and_whole() {
    for text in FILES {
        let profile: Profile = toml::from_str(text).unwrap_or_else(|error| panic!("{error}{text}"));
        let name = &profile.name;
        assert!(profile.is_known(), "{text}");
        assert_eq!(profile.command.is_empty(), profile.install.is_empty(), "{name}");
        if let Some(list) = &profile.asking.list {
            assert!(profile.session_meta.unwrap().pointer(&list.at).is_some(), "{name}");
        }
        let is_tested_acp = !profile.tested.is_empty() && profile.protocol == super::Protocol::Acp;
        let can_be_made_to_ask = profile.identity.name.is_some() && profile.asking.mode.is_some();
        assert!(!is_tested_acp || can_be_made_to_ask, "{name}");
    }
}

#[test]
fn no_two_profiles_claim_one_preset_or_one_agent() {
    let mut presets = BTreeSet::new();
    assert!(Profile::presets().all(|preset| presets.insert(&preset.name)));
    for profile in PROFILES.iter().filter(|profile| profile.identity.name.is_some()) {
        for version in &profile.tested {
            let found = Profile::identify(profile.identity.name.as_ref().unwrap(), version);
            assert!(std::ptr::eq(found, profile), "{} {version}", profile.name);
        }
    }
}

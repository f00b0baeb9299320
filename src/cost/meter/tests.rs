use super::*;

const OPUS: &str = "claude-opus-5-5";

fn responses(count: u64) -> Tokens {
    Tokens {
        input: 1000 * count,
        cache_read: 400 * count,
        output: 200 * count,
        ..Tokens::default()
    }
}

fn turn(model: &str, count: u64, total: Option<f64>) -> Report {
    Report {
        counted: Counted::Added(responses(count)),
        model: Some(model.into()),
        cost: total.map(|usd| Reported { total: Money::from_units(usd), unit: "USD".into() }),
        ..Report::default()
    }
}

fn running(thread: &str, total: Tokens, newest: Tokens) -> Report {
    let counted = Counted::Total { thread: thread.into(), total, newest };
    Report { counted, ..turn("gpt-6.3-astra", 0, None) }
}

fn record(meter: &mut Meter, report: Report) -> Option<Entry> {
    meter.record(report, &Prices::default(), jiff::civil::date(2026, 12, 25))
}

#[track_caller]
fn check(meter: &Meter, usd: f64, source: Source) {
    assert_eq!((meter.totals().usd.units(), meter.totals().source()), (usd, source));
}

#[test]
fn only_the_growth_of_a_running_total_is_charged() {
    let mut meter = Meter::default();
    for total in [1, 1, 2, 2] {
        record(&mut meter, running("t", responses(total), responses(1)));
    }
    assert_eq!(meter.totals().tokens, responses(2));
    check(&meter, 0.02592, Source::Estimated);
    record(&mut meter, running("t", responses(1), responses(1)));
    assert_eq!(meter.totals().tokens, responses(3), "a total that fell has restarted");
}

#[test]
fn a_child_thread_is_not_charged_for_its_parents_history() {
    let input = |input| Tokens { input, ..Tokens::default() };
    let mut meter = Meter::default();
    assert_eq!(record(&mut meter, running("child", input(1_000_000), input(0))), None);
    record(&mut meter, running("child", input(1_000_500), input(500)));
    record(&mut meter, running("unannounced", input(1_000_500), input(500)));
    assert_eq!(meter.totals().tokens, input(1000));
}

#[test]
fn a_new_process_may_carry_its_cost_on_or_start_again() {
    for total_after in [0.00648 + 0.01944, 0.01944] {
        let mut meter = Meter::default();
        record(&mut meter, turn(OPUS, 1, Some(0.00648)));
        meter.process_ended();
        record(&mut meter, turn(OPUS, 3, Some(total_after)));
        check(&meter, 0.02592, Source::Reported);
    }
}

#[test]
fn a_figure_that_comes_late_replaces_the_estimate() {
    let mut meter = Meter::default();
    record(&mut meter, turn(OPUS, 1, None));
    check(&meter, 0.00648, Source::Estimated);
    assert_eq!(record(&mut meter, turn(OPUS, 0, Some(0.01))).unwrap().covers, 1);
    check(&meter, 0.01, Source::Reported);
}

#[test]
fn a_conversation_begun_elsewhere_brings_no_spend_with_it() {
    let mut meter = Meter::adopted();
    record(&mut meter, turn(OPUS, 1, Some(50.0)));
    record(&mut meter, turn(OPUS, 1, Some(50.01)));
    check(&meter, 0.01648, Source::Estimated);
}

#[test]
fn a_reported_zero_is_not_a_price() {
    let mut meter = Meter::default();
    record(&mut meter, turn("homebrew", 1, Some(0.0)));
    assert_eq!((meter.totals().priced(), meter.totals().cost_label()), (None, "unpriced".into()));
    record(&mut meter, turn(OPUS, 1, Some(0.0)));
    assert_eq!(meter.totals().cost_label(), "~$0.0065 + unpriced");
}

#[test]
fn credits_are_never_added_to_dollars() {
    let mut meter = Meter::default();
    let cost = Some(Reported { total: Money::from_units(3.0), unit: "credits".into() });
    record(&mut meter, Report { cost, ..turn(OPUS, 1, None) });
    assert_eq!(
        (meter.totals().priced(), meter.totals().cost_label()),
        (None, "3.00 credits".into())
    );
}

#[test]
fn a_provisional_figure_counts_until_it_is_replaced_and_survives_a_crash() {
    let mut meter = Meter::default();
    let so_far = |count| Report { provisional: true, ..turn(OPUS, count, None) };
    record(&mut meter, so_far(1));
    record(&mut meter, so_far(2));
    check(&meter, 0.01296, Source::Estimated);
    record(&mut meter, turn(OPUS, 2, Some(0.02)));
    check(&meter, 0.02, Source::Reported);
    record(&mut meter, so_far(1));
    assert_eq!(meter.process_ended().unwrap().tokens, responses(1));
    assert_eq!((meter.totals().tokens, meter.totals().partial), (responses(3), true));
}

#[test]
fn an_unfinished_turn_is_charged_once_whether_or_not_the_agent_remembers_it() {
    for total_after in [0.01944, 0.00648] {
        let mut meter = Meter::default();
        record(&mut meter, Report { provisional: true, ..turn(OPUS, 2, None) });
        meter.process_ended();
        record(&mut meter, turn(OPUS, 1, Some(total_after)));
        check(&meter, 0.01944, Source::Estimated);
    }
}

"""How some rules were made, as a list of facts."""

from rulelens.extraction.record import Record


def facts(record: Record) -> tuple[tuple[str, str], ...]:
    options, wiring = (record.parent or record).options, record.extractor.wiring
    given = {name: value for name, value in vars(options).items() if value}
    given = {name: value for name, value in given.items() if name not in ("method", "seed")}
    if wiring.threshold is not None:
        given["threshold"] = wiring.threshold
    if wiring.scaling and wiring.scaling != type(wiring.scaling)():
        given |= {name: value for name, value in vars(wiring.scaling).items() if value}
    method = options.method + (f", traced by {record.options.method}" if record.parent else "")
    listed = ", ".join(f"{name} = {value}" for name, value in given.items())
    space = (record.parent or record).extractor.space
    cut = f", {wiring.n_features:,} values read before the model's layer {wiring.cut}"
    return (
        ("Model fingerprint", record.model.short),
        *([("Outputs", wiring.reading)] if wiring.reading else []),
        ("Input shape", " x ".join(map(str, wiring.input_shape))),
        ("What is tested", space.subject + cut * (space.movable and not space.on_input)),
        ("Method", "written or edited by a person" if record.written else method),
        ("Options", listed or "the defaults"),
        ("Seed", str(options.seed)),
        ("Counted on" if record.written else "Made from", f"{record.training.samples:,} samples"),
        ("Versions", ", ".join(f"{name} {version}" for name, version in record.versions.items())),
    )

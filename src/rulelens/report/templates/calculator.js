// Runs the rules on what the reader types. report/calculator.py writes the `program`.
const EXPECTED = { number: "a number, such as 12.5", date: "a date, such as 2024-01-31", duration: "a duration, such as 3 days" };
// Of more lines than this, only those that hold are listed.
const MOST_LISTED = 40;

function passes(value, op, to, orMissing) {
  if (value === null) return op === "missing" || orMissing;
  if (op === "<" || op === ">=") return value >= to === (op === ">=");
  if (op === "in" || op === "not in") return Array.isArray(to) && to.includes(value) ? op === "in" : op === "not in";
  return op === "present";
}

// The class with the highest total wins, and a tie goes to the first.
function decide({ lines, totals, cases }, values) {
  const failed = lines.map(({ tests }) => tests.filter(([at, ...test]) => !passes(values[at], ...test)).length);
  let [winner, most, firing] = [null, null, 0];
  for (const { label, start, lead, terms } of totals) {
    const fires = terms.some(([line]) => !failed[line]);
    let total = BigInt(start) + (fires ? BigInt(lead) : 0n);
    for (const [line, adds] of terms) total += BigInt(adds[Math.min(failed[line], adds.length - 1)]);
    if (winner === null || total > most) [winner, most] = [label, total];
    firing += fires;
  }
  return { winner, holds: failed.map((count) => !count), how: cases[Math.min(firing, cases.length - 1)] };
}

function row(className, ...cells) {
  const made = Object.assign(document.createElement("tr"), { className });
  for (const [at, text] of cells.entries()) Object.assign(made.insertCell(), { textContent: text, className: at === 1 ? "because" : "" });
  return made;
}

function working({ lines, sums, classes }, { holds, how }, unit) {
  const listed = (numbers) => numbers.filter((at) => holds[at] || lines.length <= MOST_LISTED);
  const line = (at, effect) => {
    const made = row(holds[at] ? "fires" : "idle", `${unit} ${at}`, lines[at].words, holds[at] ? effect : "no");
    made.dataset.line = at;
    return made;
  };
  if (how !== "sum") {
    const why = {
      agree: `Every ${unit} that holds says so.`,
      conflict: `${unit[0].toUpperCase()}${unit.slice(1)}s of several classes hold, so they vote.`,
      none: `No ${unit} holds, so those that come closest vote.`,
      else: `No ${unit} holds.`,
    }[how];
    return [why, listed([...lines.keys()]).map((at) => line(at, classes[lines[at].label]))];
  }
  const found = sums.map(({ label, start, points }) => {
    const numbers = Object.keys(points);
    const total = numbers.reduce((sum, at) => sum + holds[at] * points[at], start);
    const whose = sums.length > 1 ? ` for ${classes[label]}` : "";
    const steps = listed(numbers).map((at) => line(at, `${points[at] > 0 ? "+" : ""}${points[at]}`));
    return { total, rows: [row("", "", `start${whose}`, start), ...steps, row("total", "", `total${whose}`, total)] };
  });
  found.sort((a, b) => b.total - a.total);
  const [{ total }] = found;
  const why = sums.length > 1 ? `It has the highest total, ${total}.` : `The total is ${total}; from 1 up it means ${classes[1]}.`;
  return [why, found.flatMap(({ rows }) => rows)];
}

function startCalculator(form) {
  const program = JSON.parse(document.getElementById("program").textContent);
  const [read, table, { answer }] = [reader(program), document.getElementById("firing"), form.elements];
  // A form would take a field's name of "3" for its fourth control.
  const control = (key) => form.elements.namedItem(key);

  function update() {
    const values = {};
    const problems = [];
    for (const [at, feature] of Object.entries(program.features)) {
      const field = control(feature.field);
      values[at] = read(field.value, feature);
      const unread = values[at] !== null && !Number.isFinite(values[at]);
      field.setAttribute("aria-invalid", unread);
      if (unread) problems.push(`${field.previousElementSibling.textContent} must be ${EXPECTED[feature.kind]}.`);
    }
    if (problems.length) {
      answer.replaceChildren(problems.join(" "));
      table.replaceChildren();
      return;
    }
    const decision = decide(program, values);
    const [why, rows] = working(program, decision, table.dataset.unit);
    const name = Object.assign(document.createElement("b"), { textContent: program.classes[decision.winner] });
    answer.replaceChildren("The answer is ", name, `. ${why}`);
    table.replaceChildren(...rows);
  }

  for (const button of document.querySelectorAll("button[data-typed]")) {
    button.hidden = false;
    button.addEventListener("click", () => {
      for (const [key, text] of Object.entries(JSON.parse(button.dataset.typed))) control(key).value = text;
      update();
      form.scrollIntoView();
      form.elements[0].focus({ preventScroll: true });
    });
  }
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  update();
}

document.querySelectorAll("#calculator").forEach(startCalculator);

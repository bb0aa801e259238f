// From what was typed to the value of a feature, as `predict` reads it. A missing value is null.
// `spelling` and `word` hold the constants of rules/spelling.py and rules/words.py.
function reader({ spelling, word, mayLack }) {
  const WORD = new RegExp(word.pattern, "gu");
  const NUMBER = "[-+]?(?:\\d+\\.?\\d*|\\.\\d+)(?:e[-+]?\\d+)?";
  const DATE = /^(\d{4})[-/](\d\d)(?:[-/](\d\d)(?:[ t](\d\d):(\d\d)(?::(\d\d(?:\.\d{1,6})?))?(z| utc|[-+]\d\d:?\d\d)?)?)?$/;
  const DURATION = new RegExp(`^(${NUMBER}) ?(${Object.keys(spelling.units).join("|")})s?$`);
  const folded = (text) => text.normalize("NFKC").toUpperCase().toLowerCase().trim().replace(/\s+/g, " ");
  const isGap = (text) => mayLack && spelling.gaps.includes(folded(text));
  const spacedTexts = new Map();

  function spaced(text) {
    if (!spacedTexts.has(text)) {
      if (spacedTexts.size > 100) spacedTexts.clear();
      const plain = [...text].map((char) => word.respelled[char] ?? char).join("");
      spacedTexts.set(text, ` ${(plain.toLowerCase().match(WORD) ?? []).join(" ")} `);
    }
    return spacedTexts.get(text);
  }

  function date(text, { offsets }) {
    const [, year, month, day = 1, hour = 0, minute = 0, second = 0, zone] = DATE.exec(text) ?? [];
    const midnight = new Date(Date.UTC(year, month - 1, day));
    if (midnight.getUTCMonth() !== month - 1 || year < 1000 || hour > 23 || minute > 59 || second >= 60) return NaN;
    const written = midnight / 1000 + 3600 * hour + 60 * minute + Number(second);
    if (!offsets) return written;
    if (!zone) return written - offsets.findLast(([start]) => start <= written)[1];
    const [, sign = "+", hours = 0, minutes = 0] = /([-+])(\d\d):?(\d\d)/.exec(zone) ?? [];
    return written - `${sign}1` * (3600 * hours + 60 * minutes);
  }

  function duration(text) {
    const [, count, unit] = DURATION.exec(text) ?? [];
    return count * spelling.units[unit];
  }

  function number(text) {
    if (Object.hasOwn(spelling.truths, text)) return Number(spelling.truths[text]);
    return new RegExp(`^${NUMBER}$`).test(text) ? Number(text) : NaN;
  }

  function category(text, { categories }) {
    const at = categories.includes(text) ? categories.indexOf(text) : categories.map(folded).indexOf(folded(text));
    return at >= 0 ? at : isGap(text) ? null : categories.length;
  }

  // What cannot be read is no finite number.
  return (text, feature) => {
    if (feature.kind === "whole") return category(text, feature);
    if (feature.kind !== "words") return isGap(text) ? null : { number, date, duration }[feature.kind](folded(text), feature);
    const at = spaced([...text].slice(0, feature.reach || undefined).join("")).indexOf(feature.needle);
    return Number(feature.first ? at === 0 : at >= 0);
  };
}

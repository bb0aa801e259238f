// Finding whole words in the page, and marking them.
const LETTER = "[\\p{L}\\p{M}\\p{N}]";
// In these scripts, no space shows where a word ends.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]/u;

function finder(query) {
  const text = query.trim().normalize();
  if (!text) return null;
  const chars = [...text];
  const isLetter = (char) => new RegExp(LETTER, "u").test(char) && !UNSPACED.test(char);
  const words = text
    .replace(/[.*+?^${}()|[\]\\]/g, "\\$&")
    .replace(/\s+/g, "\\s+")
    .replace(/['‘’]/g, "['‘’]")
    .replace(/["“”]/g, '["“”]')
    .replace(/^(rule|line)(?=\\s\+\d+$)/i, "(?:rule|line)");
  // "3" is no part of 0.3 or 3.5, and "strong" none of "not strong".
  const before = [
    isLetter(chars[0]) && `(?<!${LETTER})`,
    /^\d/.test(text) && "(?<!\\d[.,])",
    /^(strong|weak)\b/i.test(text) && "(?<!\\bnot\\s+)",
  ];
  const after = [isLetter(chars.at(-1)) && `(?!${LETTER})`, /\d$/.test(text) && "(?![.,]\\d)"];
  return new RegExp([...before, words, ...after].filter(Boolean).join(""), "giu");
}

const has = (part, pattern) => part.textContent.search(pattern) >= 0;

function markHits(part, pattern) {
  const hits = [...part.textContent.matchAll(pattern)].reverse();
  const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
  const nodes = [];
  for (let start = 0; walker.nextNode(); start += walker.currentNode.length) nodes.push([walker.currentNode, start]);
  // A hit may run over several nodes. From the last hit back, the earlier ones keep their places.
  for (const [node, start] of nodes) {
    for (const hit of hits) {
      const [from, to] = [Math.max(hit.index - start, 0), Math.min(hit.index + hit[0].length - start, node.length)];
      if (from >= to) continue;
      const range = new Range();
      range.setStart(node, from);
      range.setEnd(node, to);
      range.surroundContents(Object.assign(document.createElement("mark"), { className: "hit" }));
    }
  }
}

function unmarkHits(within) {
  for (const mark of within.querySelectorAll("mark.hit")) {
    const parent = mark.parentNode;
    mark.replaceWith(...mark.childNodes);
    parent.normalize();
  }
}

// Fits a tile's name and figure to its width. A figure is shown whole or not at all, and a name keeps its number.
const ruler = document.createElement("canvas").getContext("2d");
const FONTS = getComputedStyle(document.body).fontFamily;

function textWidth(text, weight) {
  ruler.font = `${weight} 12px ${FONTS}`;
  return Math.ceil(ruler.measureText(text).width);
}

// Yields ever shorter forms. Tiles side by side differ in the first of their names, and mostly in its last number.
function* abridgements(names) {
  for (let count = names.length; count > 0; count--) yield names.slice(0, count).join("/");
  const numbered = /^(.*\D)(\d+)(?![a-z\d])(.*)$/su.exec(names[0]);
  if (numbered) {
    const [, stem, number, after] = numbered;
    const letters = [...stem].slice(0, 60);
    if (after) yield `${stem}${number}…`;
    for (let count = letters.length - 2; count >= 0; count--) yield `${letters.slice(0, count).join("")}…${number}`;
  } else if (!/^\d/.test(names[0])) {
    for (let count = Math.min(names[0].length - 1, 80); count > 4; count--) yield shorten(names[0], count);
  }
}

function firstFitting(texts, room, weight) {
  for (const text of texts) if (textWidth(text, weight) <= room) return text;
  return "";
}

// One above the other.
const fittedLines = ({ names, figures }, room) => [firstFitting(abridgements(names), room, 700), firstFitting(figures, room, 400)];

// Side by side. The figure gives way to the first name, and the other names to the figure.
function fittedTitle({ names, figures }, room) {
  const figure = firstFitting(figures, room - textWidth(`${names[0]} `, 700), 400);
  return [firstFitting(abridgements(names), room - (figure ? textWidth(` ${figure}`, 400) : 0), 700), figure];
}

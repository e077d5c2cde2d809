// DOM queries and simulated user input for the tests.
const queryAll = (selector) => [...document.querySelectorAll(selector)];
const getTexts = (selector) => queryAll(selector).map((element) => element.textContent);

// The text of a bar table, without its header row and its column of bars.
function getTableRows(selector) {
  return queryAll(`${selector} tr`).slice(1).map((row) => [...row.cells].slice(0, -1).map((cell) => cell.textContent));
}

// The center of a heatmap cell, as fractions of the canvas size. The constants are the layout in heatmap.js.
function getCellCenter(cellsPerSide, row, column) {
  const getOffset = (index) => (396 * (index + 0.5)) / cellsPerSide;
  return [(62 + getOffset(column)) / 530, (6 + getOffset(row)) / 446];
}

// Returns the tooltip's text, or null if it is hidden.
function hoverOverCell(canvasIndex, cellsPerSide, row, column) {
  const canvas = queryAll("canvas")[canvasIndex], bounds = canvas.getBoundingClientRect();
  const [x, y] = getCellCenter(cellsPerSide, row, column);
  const position = { clientX: bounds.left + x * bounds.width, clientY: bounds.top + y * bounds.height };
  canvas.dispatchEvent(new MouseEvent("mousemove", position));
  const tooltip = document.getElementById("tooltip");
  return tooltip.hidden ? null : tooltip.textContent;
}

function getCellColor(canvasIndex, cellsPerSide, row, column) {
  const canvas = queryAll("canvas")[canvasIndex], [x, y] = getCellCenter(cellsPerSide, row, column);
  // Repeated getImageData calls on the page's canvas would log a console warning, which fails the test.
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(canvas, -Math.round(x * canvas.width), -Math.round(y * canvas.height));
  return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}

function selectOption(text) {
  const option = queryAll("option").find((option) => option.textContent === text);
  option.selected = true;
  option.parentElement.dispatchEvent(new Event("change", { bubbles: true }));
}

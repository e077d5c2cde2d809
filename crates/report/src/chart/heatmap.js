// Draws each HeatmapGroup of heatmap.rs. User-supplied text is only ever assigned to textContent.
"use strict";
(() => {
  // Sizes are in logical pixels. A canvas has PIXEL_RATIO bitmap pixels for each.
  const CANVAS_WIDTH = 530, CANVAS_HEIGHT = 446, PIXEL_RATIO = 2;
  const PLOT_LEFT = 62, PLOT_TOP = 6, PLOT_SIZE = 396;
  const TEXT_COLOR = "#1c2430", EMPTY_CELL_COLOR = "#f4f6f8", BOX_COLOR = "#d55e00";
  const FONT = "12px system-ui, sans-serif";
  // From light to dark. The lightness is monotonic, so it encodes the value without the hue.
  const VIRIDIS_STOPS = [[253, 231, 37], [94, 201, 98], [33, 145, 140], [59, 82, 139], [68, 1, 84]];
  const SI_PREFIXES = ["n", "\u00b5", "m", "", "k", "M", "G", "T", "P", "E"];
  const ALL_LAYERS = -1;
  const tooltip = document.getElementById("tooltip");

  function interpolateColor(fraction) {
    const position = fraction * (VIRIDIS_STOPS.length - 1);
    const index = Math.min(Math.floor(position), VIRIDIS_STOPS.length - 2);
    const [start, end] = VIRIDIS_STOPS.slice(index);
    return `rgb(${start.map((value, channel) => Math.round(value + (position - index) * (end[channel] - value)))})`;
  }

  // Three significant digits. Only seconds take a prefix below 1.
  function formatRounded(value, unit) {
    const rounded = Number(value.toPrecision(3));
    const exponent = Math.floor(Math.log10(rounded) / 3 + 1e-9), prefix = SI_PREFIXES[exponent + 3];
    if (prefix === undefined || (exponent < 0 && unit !== "s")) return `${rounded} ${unit}`.trim();
    return Number((rounded / 1000 ** exponent).toPrecision(3)) + (unit ? " " : "") + prefix + unit;
  }

  function formatCellValue(value, unit) {
    return Number.isInteger(value) ? `${value.toLocaleString("en-US")} ${unit}`.trim() : formatRounded(value, unit);
  }

  // The inverse of encode_cells: one dense matrix for each metric, summed over the selected layers.
  function decodeCells(heatmap, metrics, layerIndex) {
    const matrices = metrics.map(() => new Float64Array(heatmap.blockLabels.length ** 2));
    for (const layer of layerIndex === ALL_LAYERS ? heatmap.layers : [heatmap.layers[layerIndex]]) {
      const numbers = layer.split(" ").map(Number);
      for (let offset = 0, cell = 0; offset + metrics.length < numbers.length; offset += 1 + metrics.length) {
        cell += numbers[offset];
        for (const [metricIndex, matrix] of matrices.entries()) matrix[cell] += numbers[offset + 1 + metricIndex];
      }
    }
    return matrices;
  }

  // Maps the range of the positive values onto 0 to 1.
  function createLogScale(matrices) {
    let min = Infinity, max = 0;
    for (const matrix of matrices) {
      for (const value of matrix) {
        if (value > 0) [min, max] = [Math.min(min, value), Math.max(max, value)];
      }
    }
    return { min, max, toFraction: (value) => (max > min ? Math.log(value / min) / Math.log(max / min) : 0.6) };
  }

  // Snaps to bitmap pixels, since antialiasing would draw seams between adjacent cells.
  function getItemOffset(heatmap, position) {
    return Math.round(Math.min(position / heatmap.itemCount, 1) * PLOT_SIZE * PIXEL_RATIO) / PIXEL_RATIO;
  }

  function drawCells(context, heatmap, matrix, scale) {
    context.fillStyle = EMPTY_CELL_COLOR;
    context.fillRect(PLOT_LEFT, PLOT_TOP, PLOT_SIZE, PLOT_SIZE);
    const blockCount = heatmap.blockLabels.length;
    const getBlockOffset = (block) => getItemOffset(heatmap, block * heatmap.blockSize);
    for (const [cell, value] of matrix.entries()) {
      if (value <= 0) continue;
      const row = Math.floor(cell / blockCount), column = cell % blockCount;
      const x = getBlockOffset(column), y = getBlockOffset(row);
      context.fillStyle = interpolateColor(scale.toFraction(value));
      context.fillRect(PLOT_LEFT + x, PLOT_TOP + y, getBlockOffset(column + 1) - x, getBlockOffset(row + 1) - y);
    }
  }

  function drawBoxes(context, heatmap) {
    const offsets = heatmap.boxBoundaries.map((position) => getItemOffset(heatmap, position));
    const boxCount = offsets.length - 1;
    // The white outline keeps a box visible over dark cells.
    for (const [color, lineWidth] of [["#fff", 2.4], [BOX_COLOR, 1.4]]) {
      context.strokeStyle = color;
      context.lineWidth = boxCount > 32 ? lineWidth / 2 : lineWidth;
      for (let box = 0; box < boxCount; box++) {
        const size = offsets[box + 1] - offsets[box];
        context.strokeRect(PLOT_LEFT + offsets[box], PLOT_TOP + offsets[box], size, size);
      }
    }
  }

  function drawText(context, text, x, y, textAlign, rotation = 0) {
    context.save();
    Object.assign(context, { fillStyle: TEXT_COLOR, font: FONT, textAlign, textBaseline: "middle" });
    context.translate(x, y);
    context.rotate(rotation);
    context.fillText(text, 0, 0);
    context.restore();
  }

  function drawAxes(context, heatmap) {
    const maxTickCount = heatmap.itemCount > 9999 ? 4 : 8;
    const tickStep = 2 ** Math.max(0, Math.ceil(Math.log2(heatmap.itemCount / maxTickCount)));
    for (let position = 0; position < heatmap.itemCount; position += tickStep) {
      const offset = getItemOffset(heatmap, position + 0.5), label = position.toLocaleString("en-US");
      drawText(context, label, PLOT_LEFT + offset, PLOT_TOP + PLOT_SIZE + 12, "center");
      drawText(context, label, PLOT_LEFT - 5, PLOT_TOP + offset, "right");
    }
    drawText(context, heatmap.yLabel, 8, PLOT_TOP + PLOT_SIZE / 2, "center", -Math.PI / 2);
    drawText(context, heatmap.xLabel, PLOT_LEFT + PLOT_SIZE / 2, CANVAS_HEIGHT - 10, "center");
  }

  // The minimum, the maximum, and the powers of ten whose labels do not overlap theirs.
  function computeColorBarTicks(scale) {
    const minExponent = Math.log10(scale.min), maxExponent = Math.log10(scale.max);
    const stride = Math.max(1, Math.ceil((maxExponent - minExponent) / 8));
    const powers = [];
    for (let exponent = Math.ceil(minExponent); exponent < maxExponent; exponent += stride) powers.push(10 ** exponent);
    return [scale.min, ...powers.filter((value) => Math.abs(scale.toFraction(value) - 0.5) < 0.45), scale.max];
  }

  function drawColorBar(context, scale, metric) {
    if (scale.max === 0) {
      drawText(context, `No ${metric.name}`, PLOT_LEFT + PLOT_SIZE / 2, PLOT_TOP + PLOT_SIZE / 2, "center");
      return;
    }
    const left = PLOT_LEFT + PLOT_SIZE + 10, top = PLOT_TOP + 36, height = PLOT_SIZE - 42;
    for (let y = 0; y < height; y++) {
      context.fillStyle = interpolateColor(scale.max > scale.min ? 1 - y / height : scale.toFraction(scale.min));
      context.fillRect(left, top + y, 10, 1);
    }
    drawText(context, metric.name, left, PLOT_TOP + 6, "left");
    drawText(context, "(log)", left, PLOT_TOP + 20, "left");
    for (const value of computeColorBarTicks(scale)) {
      const y = top + (1 - scale.toFraction(value)) * height;
      drawText(context, formatRounded(value, metric.unit), left + 13, y, "left");
    }
  }

  function updateTooltip(event, heatmap, metrics, matrices) {
    const bounds = event.target.getBoundingClientRect(), zoom = CANVAS_WIDTH / bounds.width;
    const yFraction = ((event.clientY - bounds.top) * zoom - PLOT_TOP) / PLOT_SIZE;
    const xFraction = ((event.clientX - bounds.left) * zoom - PLOT_LEFT) / PLOT_SIZE;
    tooltip.hidden = [yFraction, xFraction].some((fraction) => fraction < 0 || fraction >= 1);
    if (tooltip.hidden) return;
    const toBlock = (fraction) => Math.floor((fraction * heatmap.itemCount) / heatmap.blockSize);
    const row = toBlock(yFraction), column = toBlock(xFraction), labels = heatmap.blockLabels;
    const values = matrices.map((matrix) => matrix[row * labels.length + column]);
    const valueLines = values.some((value) => value > 0)
      ? metrics.map(({ name, unit }, index) => `${name}: ${formatCellValue(values[index], unit)}`)
      : ["nothing recorded"];
    tooltip.textContent = [`from ${labels[row]}`, `to ${labels[column]}`, ...valueLines].join("\n");
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
  }

  function drawGroup(group, { metrics, heatmaps }) {
    const getSelectedIndex = (name) => group.querySelector(`select[name=${name}]`).selectedIndex;
    // The first option of the layer list is ALL_LAYERS.
    const metricIndex = getSelectedIndex("metric"), layerIndex = getSelectedIndex("layer") - 1;
    const matricesByHeatmap = heatmaps.map((heatmap) => decodeCells(heatmap, metrics, layerIndex));
    const scale = createLogScale(matricesByHeatmap.map((matrices) => matrices[metricIndex]));
    for (const [index, canvas] of group.querySelectorAll("canvas").entries()) {
      const heatmap = heatmaps[index], matrices = matricesByHeatmap[index];
      [canvas.width, canvas.height] = [CANVAS_WIDTH * PIXEL_RATIO, CANVAS_HEIGHT * PIXEL_RATIO];
      const context = canvas.getContext("2d");
      context.scale(PIXEL_RATIO, PIXEL_RATIO);
      drawCells(context, heatmap, matrices[metricIndex], scale);
      drawBoxes(context, heatmap);
      drawAxes(context, heatmap);
      drawColorBar(context, scale, metrics[metricIndex]);
      canvas.onmousemove = (event) => updateTooltip(event, heatmap, metrics, matrices);
      canvas.onmouseleave = () => { tooltip.hidden = true; };
    }
  }

  for (const group of document.querySelectorAll(".heatmaps")) {
    const data = JSON.parse(group.querySelector("script").textContent);
    group.addEventListener("change", () => drawGroup(group, data));
    drawGroup(group, data);
  }
})();

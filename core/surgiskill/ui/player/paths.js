// Tools and their trails, as `describe_paths` gives them: fractions of the stage, every `step` frames.
function drawPaths(canvas, { step, trail, lines }, index) {
  const pen = penFor(canvas), at = Math.floor(index / step);
  Object.assign(pen, { lineWidth: 2, lineJoin: "round", font: "13px sans-serif" });
  if (!lines.length) Object.assign(pen, { fillStyle: "#fff" }).fillText("No video, and no position among the channels.", 12, 24);
  for (const { name, colour, points } of lines) {
    const place = ([x, y]) => [x * canvas.clientWidth, y * canvas.clientHeight];
    pen.strokeStyle = pen.fillStyle = colour;
    pen.beginPath();
    for (const point of points.slice(Math.max(0, at - trail), at + 1)) pen.lineTo(...place(point));
    pen.stroke();
    const [x, y] = place(points[Math.min(at, points.length - 1)]);
    pen.fillRect(x - 4, y - 4, 8, 8);
    pen.fillText(name, x + 8, y - 8);
  }
}

// Stripes over a bar: a model found it, and no person has confirmed it.
function hatch(pen, x, y, width, height) {
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, height);
  pen.clip();
  pen.beginPath();
  const from = Math.max(x, 0) - height, to = Math.min(x + width, pen.canvas.clientWidth);
  for (let left = from - (from % 7); left < to; left += 7) {
    pen.moveTo(left, y + height);
    pen.lineTo(left + height, y);
  }
  Object.assign(pen, { strokeStyle: "#fff6", lineWidth: 2 }).stroke();
  pen.restore();
}

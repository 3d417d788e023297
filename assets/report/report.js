// A fixed width, so that a chart fits a printed page as it does the screen.
for (const figure of document.querySelectorAll("figure[data-chart]")) {
  const { data, layout } = JSON.parse(figure.dataset.chart);
  const plot = figure.querySelector("div");
  const margins = { xaxis: { automargin: true }, yaxis: { automargin: true } };
  Plotly.newPlot(plot, data, { ...layout, width: 680, template: { layout: margins } }, { displayModeBar: false, showSendToCloud: false });
  for (const button of figure.querySelectorAll("button")) {
    button.onclick = () => Plotly.downloadImage(plot, { format: button.value, filename: "figure", width: 680, height: layout.height, scale: 2 });
  }
}

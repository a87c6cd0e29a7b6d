import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { bytes } from "../format.ts";

const HEIGHT_PX = 150;
/** These read well on light and on dark. */
const COLORS = ["#2f9e6e", "#4c8bdc", "#d9822b"];
const AXIS = { stroke: "#858b96", font: "11px system-ui", ticks: { show: false }, grid: { stroke: "#858b9622" } };
const BINARY_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);
const WHOLE_STEPS = Array.from({ length: 8 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
const MIN_SPAN_SECONDS = 60;

interface PlotProps<Sample> {
  samples: Sample[];
  timeMs(sample: Sample): number;
  series: Record<string, (sample: Sample) => number>;
  format?(value: number): string;
  /** For separate measurements, which a line should not join. */
  hasPointsOnly?: boolean;
}

export function Plot<Sample>(
  { samples, timeMs, series, format = String, hasPointsOnly }: PlotProps<Sample>,
): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  useEffect(() => {
    const lines = Object.keys(series).map((label, at): uPlot.Series => ({
      ...{ label, stroke: COLORS[at], width: 1.5, points: { show: (chart: uPlot) => chart.data[0].length === 1 } },
      ...hasPointsOnly ? { paths: () => null, points: { show: true, fill: COLORS[at] } } : { fill: `${COLORS[at]}18` },
      value: (chart, value, line) => format(value ?? chart.data[line].at(-1) ?? 0),
    }));
    const chart = plot.current = new uPlot(
      {
        ...{ width: element.current!.clientWidth, height: HEIGHT_PX, cursor: { y: false, drag: { x: false } } },
        series: [{ class: "time" }, ...lines],
        scales: {
          x: { range: ({ data: [times] }) => spanOf(times[0] ?? Date.now() / 1000, times[times.length - 1]) },
          y: { range: (_, _low, high) => [0, Math.max(high * 1.15, 4)] },
        },
        axes: [
          { ...AXIS, size: 24, space: 90, values: (_, ticks) => ticks.map(timeOfDay) },
          {
            ...AXIS,
            size: 64,
            incrs: format === bytes ? BINARY_STEPS : WHOLE_STEPS,
            values: (_, ticks) => ticks.map(format),
          },
        ],
      },
      [[], ...lines.map(() => [])],
      element.current!,
    );
    const observer = new ResizeObserver(([{ contentRect }]) => {
      chart.setSize({ width: contentRect.width, height: HEIGHT_PX });
    });
    observer.observe(element.current!);
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => {
    const values = Object.values(series).map((value) => samples.map(value));
    plot.current!.setData([samples.map((sample) => timeMs(sample) / 1000), ...values]);
  }, [samples]);
  return <div class="plot" ref={element} />;
}

function spanOf(first: number, last = first): [number, number] {
  return [Math.min(first, last - MIN_SPAN_SECONDS), last];
}

function timeOfDay(unixSeconds: number): string {
  return new Date(unixSeconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });
}

export function Bars(
  { of, format = String }: { of: Record<string, number>; format?(value: number): string },
): JSX.Element {
  const max = Math.max(...Object.values(of));
  return (
    <div class="bars">
      {Object.entries(of).map(([name, value]) => (
        <label key={name} data-state={name}>
          <span>{name.replaceAll("_", " ")}</span>
          <progress value={value} max={max} />
          <span>{format(value)}</span>
        </label>
      ))}
    </div>
  );
}

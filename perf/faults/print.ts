import type { Report } from './run.ts';

/** Also sets the exit status. */
export function printReport(report: Report): void {
  for (const { rule, detail } of report.violations) console.log(`${rule}: ${detail}`);
  console.log(
    `${report.faults.length} faults, ${report.acknowledged} acknowledged events (${report.forfeited} lost with lagging replicas), ${report.deliveries} deliveries to ` +
      `${report.subscriptions} subscriptions, ${report.frames} frames of streams, ${report.crossed} events over a link, ` +
      `${report.removals} removals: ${report.violations.length} violations`,
  );
  process.exitCode = report.violations.length > 0 ? 1 : 0;
}

// Written by `pi-vision install`; edits are overwritten. Draws our reports in Pi's terminal.
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Entry } from "./daemon.ts";
import { ENTRY_TYPE, textOf } from "./history.ts";

const COLLAPSED_LINES = 6;
/** At the end of a message. No report can hold a marker, so this is exactly the last one. */
const REPORT =
  /<!-- pi-vision-handoff:v1 -->\n(?:(?!<!-- \/?pi-vision)[^])*<!-- \/pi-vision-handoff -->(?:\n\(.*\))?\s*$/;

export function drawReports(pi: ExtensionAPI): void {
  pi.registerEntryRenderer<Entry>(ENTRY_TYPE, ({ data }, { expanded }, theme) => {
    if (data?.kind !== "shown") return undefined;
    const arrow = expanded ? "▾" : "▸";
    const title = theme.fg(data.failed ? "warning" : "muted", `${arrow} ${data.title}`);
    return new Text(expanded ? `${title}\n${theme.fg("dim", data.text ?? "")}` : title, 1, 0);
  });
  // A resumed session draws each message as stored, and so with its report.
  if (typeof pi.registerMarkdownTransformer === "function") {
    pi.registerMarkdownTransformer(withoutReport, { messageTypes: ["user"] });
  } else {
    pi.on("session_start", (_event, { mode }) => (mode === "tui" ? hideInOldPi() : undefined));
  }
}

function withoutReport(text: string): string {
  return text.replace(REPORT, "");
}

/** Pi 0.83 has no hook for this, so the one method that gives it a message's text is wrapped. */
async function hideInOldPi(): Promise<void> {
  const { InteractiveMode } = await import("@earendil-works/pi-coding-agent");
  const screen = InteractiveMode.prototype as unknown as {
    getUserMessageText: (message: unknown) => string;
    hidesVisionReports?: boolean;
  };
  if (screen.hidesVisionReports) return;
  const { getUserMessageText } = screen;
  screen.getUserMessageText = (message) => withoutReport(getUserMessageText(message));
  screen.hidesVisionReports = true;
}

export const drawToolResult: ToolDefinition["renderResult"] = (result, { expanded }, theme) => {
  const shown = (result.details as { shown?: string } | undefined)?.shown;
  const lines = (shown ?? textOf(result.content)).split("\n");
  const drawn = expanded ? lines : lines.slice(0, COLLAPSED_LINES);
  const hidden = lines.length - drawn.length;
  const more = hidden ? theme.fg("muted", `\n… ${hidden} more lines`) : "";
  return new Text(theme.fg("toolOutput", drawn.join("\n")) + more, 0, 0);
};

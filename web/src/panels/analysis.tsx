// The statistics and the expert rules, as the command line lists them.
import { h } from "preact";
import type { Analysis, AnalysisList, TableItem } from "../api/types";
import { formatTime, length } from "../base/time";
import { session } from "../model/session";
import type { AnalysisChoice, Workspace } from "../model/workspace";
import { Checkbox, Select, TextBox } from "../widgets/controls";
import { Empty, loaded } from "../widgets/states";
import { tablesOf } from "./findings";
import { Paragraphs, TableView } from "./table";

const FIRST_CHOICES = { statistics: ["gpu_kern_sum", "span_sum"], rules: ["findings"] };

interface Props {
  workspace: Workspace;
  list: AnalysisList;
}

function firstChoice({ workspace, list }: Props): string | undefined {
  const hasDevice = workspace.focus.report.info.tracks.some(({ role }) => role === "device");
  return FIRST_CHOICES[list].at(hasDevice ? 0 : -1);
}

/** As it would be typed after -r. The word "true" stands for a bare key. */
function requestOf(analysis: Analysis, choice: AnalysisChoice): string {
  const given = Object.entries(choice.parameters).filter(([, value]) => value.trim());
  const words = given.map(([key, value]) => (value === "true" ? key : `${key}=${value.trim()}`));
  return [analysis.name, ...words].join(":");
}

function Result({
  workspace,
  items,
  url,
}: {
  workspace: Workspace;
  items: TableItem[];
  url: string;
}) {
  const [table] = tablesOf(items);
  const skip = items.find((item) => item.type === "skip");
  return (
    <div class="fill">
      <Paragraphs items={items} />
      {table && <TableView key={table.name} {...{ workspace, table, url }} />}
      {skip && "text" in skip && (
        <Empty icon="info" title="This report lacks the data" text={skip.text} />
      )}
    </div>
  );
}

function Chosen({ workspace, list, analyses }: Props & { analyses: Analysis[] }) {
  const { box, focus } = workspace;
  const choice = workspace.analyses[list];
  const wanted = choice.name ?? firstChoice({ workspace, list });
  const analysis = analyses.find(({ name }) => name === wanted) ?? (analyses[0] as Analysis);
  const choose = (name: string) => Object.assign(choice, { name, parameters: {} });
  const range = choice.inRange && box ? focus.fromAxis(box.range) : undefined;
  const url = focus.report.route("tables", { [list]: requestOf(analysis, choice), ...range });
  const isPage = workspace.page === list;
  return (
    <div class="analysis">
      {isPage && (
        <nav key="list" class="side-list" aria-label="Analyses">
          {analyses.map(({ name, title }) => (
            <button
              key={name}
              type="button"
              aria-current={name === analysis.name}
              onClick={() => choose(name)}
            >
              {title}
            </button>
          ))}
        </nav>
      )}
      <div key="result" class="fill">
        <div class="bar">
          {isPage ? (
            <h1>{analysis.title}</h1>
          ) : (
            <Select
              label="Analysis"
              value={analysis.name}
              options={analyses.map(({ name, title }) => [name, title])}
              onChange={choose}
            />
          )}
          <span class="muted spread clipped" title={analysis.help}>
            {analysis.help.split("\n")[0]}
          </span>
          {analysis.parameters.map(({ key, help }) => (
            <span key={analysis.name + key} class="parameter">
              <TextBox
                label={key}
                placeholder={key}
                title={`${help}\nType true for a parameter without a value.`}
                value={choice.parameters[key] ?? ""}
                onCommit={(value) => {
                  choice.parameters[key] = value;
                }}
              />
            </span>
          ))}
          <Checkbox
            label={box ? `Selected range (${formatTime(length(box.range))})` : "Selected range"}
            title="Drag a box on the timeline to select a range"
            checked={range !== undefined}
            disabled={!box}
            onChange={(checked) => {
              choice.inRange = checked;
            }}
          />
        </div>
        {loaded(choice.result.use(url), "Working it out…", (items) => (
          <Result {...{ workspace, items, url }} />
        ))}
      </div>
    </div>
  );
}

export function AnalysisPanel(props: Props) {
  return loaded(session.analyses, "", (lists) => (
    <Chosen {...props} analyses={lists[props.list]} />
  ));
}

// The frame of the page: the tabs, and whatever floats above.
import { h } from "preact";
import { connection } from "./api/client";
import { classes } from "./base/format";
import { isDark, prefer } from "./base/preferences";
import { session, type Tab } from "./model/session";
import { shell } from "./model/shell";
import { showHelp } from "./pages/help";
import { compareOpenReports, HomePage, showProjects } from "./pages/home";
import { openFiles } from "./pages/open";
import { ProjectsPage } from "./pages/projects";
import { ReportPage } from "./pages/report";
import { Button } from "./widgets/controls";
import { Icon } from "./widgets/icon";
import { Menu } from "./widgets/overlays";
import { Empty, Loading } from "./widgets/states";

function FileTab({ tab }: { tab: Tab }) {
  const failed = tab.statuses.some(({ state }) => state === "failed");
  const isActive = tab.id === session.active;
  return (
    <div class={classes("file-tab", isActive && "active")}>
      <button
        type="button"
        aria-current={isActive}
        title={tab.statuses.flatMap(({ paths }) => paths).join("\n")}
        onClick={() => {
          session.active = tab.id;
        }}
      >
        <Icon name={failed ? "warning" : tab.workspace.stack ? "stack" : "file"} />
        <span class="clipped">{tab.name}</span>
      </button>
      <Button
        quiet
        icon="close"
        title={`Close ${tab.name}`}
        onClick={() => shell.attempt(session.close(tab))}
      />
    </div>
  );
}

function TopBar() {
  const goHome = () => {
    session.active = "home";
  };
  return (
    <header class="top-bar">
      <button type="button" class="brand" title="Start page and recent files" onClick={goHome}>
        <img src="icon.svg" alt="" width={20} height={20} />
        Sonde
      </button>
      <nav aria-label="Open reports">
        {session.tabs.map((tab) => (
          <FileTab key={tab.id} tab={tab} />
        ))}
      </nav>
      <Button quiet icon="plus" title="Open a file" onClick={openFiles} />
      <span class="spread" />
      <Button quiet icon="stack" text="Compare" onClick={compareOpenReports} />
      <Button
        quiet
        icon="play"
        text="Projects"
        pressed={session.active === "projects"}
        onClick={showProjects}
      />
      <Button
        quiet
        icon={isDark() ? "sun" : "moon"}
        title={isDark() ? "Light theme" : "Dark theme"}
        onClick={() => prefer({ dark: Number(!isDark()) })}
      />
      <Button quiet icon="keyboard" title="Keys and gestures" onClick={showHelp} />
    </header>
  );
}

function Contents() {
  const { info, error, tab, active } = session;
  if (!info)
    return error ? (
      <Empty failed icon="warning" title="The viewer cannot start" text={error} />
    ) : (
      <Loading text="Connecting…" />
    );
  if (tab) return <ReportPage key={tab.id} tab={tab} />;
  return active === "projects" ? <ProjectsPage /> : <HomePage />;
}

export function App() {
  const { menu, dialog, notice } = shell;
  return (
    <div class="app" data-requests={connection.pending}>
      <TopBar />
      {connection.lost && (
        <p key="lost" class="banner" role="alert">
          <Icon name="warning" /> The server does not answer. If sonde view has stopped, start it
          again and open the new URL.
        </p>
      )}
      <main key={session.active} class="fill">
        <Contents />
      </main>
      {menu && <Menu key="menu" {...menu} />}
      <div key="dialog">{dialog?.()}</div>
      {notice && (
        <p
          key="notice"
          class={classes("notice", notice.failed && "failed")}
          role={notice.failed ? "alert" : "status"}
        >
          {notice.text}
        </p>
      )}
    </div>
  );
}

// A bridge between OpenCode and `mwa hook opencode`. mwa decides; this file only asks and obeys.
// OpenCode 1 calls `server`, and OpenCode 2 calls `setup`.
import { spawn } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";

const ATTACHED = Symbol.for("mwa.opencode");
// No answer depends on these calls, so they start no process. A manager's searches are free too.
const QUIET = /^(read|todowrite|todoread|skill|question|lsp|webfetch|websearch|invalid)$/;
const SEARCH = /^(grep|glob|list)$/;
const SHELL = /^(bash|shell)$/;
const DELEGATION = /^(task|subagent)$/;
const SECTION = /^<!-- mwa:begin -->\s*^<!-- mwa:sum[^]*?^<!-- mwa:end -->\s*/gm;
// In a mixed pair, this copy either declares the manager's server or guards the one headless worker.
const SERVER = process.env.MWA_ROUND ? undefined : install.server;
const SERVER_START_MS = 10_000;
const HEADLESS = install.level === "worker" && Object.keys(install.agents)[0];

function ask(directory, event) {
  return new Promise((resolve, reject) => {
    const broken = (cause, fix = "run `mwa doctor opencode`") =>
      reject(new Error(`The mwa guard cannot run (${cause}). Stop, and tell the user to ${fix}.`));
    const child = spawn(install.binary, ["hook", "opencode"], { cwd: directory, timeout: 120_000 });
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"]) {
      child[stream].setEncoding("utf8").on("data", (text) => (output[stream] += text));
    }
    child.on("error", (error) =>
      broken(
        `${install.binary} is missing: ${error.code}`,
        "install mwa (`cargo install --locked --path .` in its source folder), or to use another agent",
      ),
    );
    child.on("close", (code) => {
      try {
        if (code !== 0) throw new Error(output.stderr.trim() || `exit ${code}`);
        resolve(JSON.parse(output.stdout));
      } catch (error) {
        broken(error.message);
      }
    });
    child.stdin.on("error", () => {}).end(JSON.stringify({ ...event, directory }));
  });
}

// What both versions share. `harness` reads sessions and permission rules, and prompts a worker.
function bridge(directory, harness) {
  // OpenCode loads a user's copy and a project's. The project's comes first for the roles that it has.
  const copies = (globalThis[ATTACHED] ??= new Map());
  if (install.level === "project" || copies.get(directory)?.level !== "project") copies.set(directory, install);
  const kindOf = (agent) => {
    const first = copies.get(directory) ?? install;
    const isTaken = first !== install && Object.hasOwn(first.agents ?? install.agents, agent);
    return !isTaken && Object.hasOwn(install.agents, agent) ? install.agents[agent] : undefined;
  };
  const isManager = (agent) => kindOf(agent) === "manager";

  const once = (cache, key, find) => cache.get(key) ?? cache.set(key, find(key)).get(key);
  const [parents, managers, calls, lateVerdicts] = [new Map(), new Map(), new Map(), new Map()];
  const parentOf = (session) => once(parents, session, harness.parent);
  const managerOf = (session) =>
    once(managers, session, async () => (await harness.pastAgents(session)).findLast(isManager));
  const managerAbove = async (session) => {
    const parent = await parentOf(session);
    return parent && ((await managerOf(parent)) ?? (await managerAbove(parent)));
  };

  // One of mwa's agents, or a guest: any other agent in a manager's session, which is its `host`.
  const identify = async (session, agent) => {
    if (kindOf(agent) === "worker") return { session, agent };
    if (!isManager(agent) && Object.hasOwn({ ...copies.get(directory)?.agents, ...install.agents }, agent)) return;
    const above = await managerAbove(session);
    if (!above && isManager(agent)) {
      managers.set(session, Promise.resolve(agent));
      return { session, agent };
    }
    const host = above ?? (await managerOf(session));
    return host && { session, agent, host };
  };

  const tell = async (who, event, details) => {
    const rules = await harness.rules(who.agent);
    const answer = await ask(directory, { version: harness.version, event, ...who, ...details, rules });
    if (answer.refuse) throw new Error(answer.refuse);
    return answer;
  };
  const tellOrExplain = (...question) => tell(...question).catch((error) => ({ context: error.message }));

  return {
    kindOf,
    isManager,
    managerOf,
    isApproved: (call) => calls.get(call)?.approve,
    detach: () => copies.get(directory) === install && copies.delete(directory),
    // `mwa doctor` and `mwa run` look for proof that this file loads and reaches mwa.
    probe: () => process.env.MWA_PROBE && ask(directory, { event: "probe" }),

    async message(session, agent, details) {
      const who = await identify(session, agent);
      return who && !who.host ? tellOrExplain(who, "message", details) : {};
    },

    async before(session, agent, tool, call, args) {
      if (QUIET.test(tool) || (SEARCH.test(tool) && kindOf(agent) !== "worker")) return;
      const isForManagers = SERVER && tool === "mwa_delegate";
      if (isForManagers && !isManager(agent)) throw new Error("Only mwa's managers delegate with this tool.");
      const who = await identify(session, agent);
      if (!who) return;
      const isWorker = kindOf(agent) === "worker";
      const { approve, context, remove = [] } = await tell(who, "before", { tool, call, args });
      for (const key of remove) delete args[key];
      // A command in the background has no exit code.
      if (isWorker && SHELL.test(tool)) delete args.background;
      const hasEnd = SHELL.test(tool) || DELEGATION.test(tool) || (isWorker && !SEARCH.test(tool));
      const role = args.subagent_type;
      calls.set(call, { who, tool, role, approve, hasEnd, note: DELEGATION.test(tool) ? undefined : context });
    },

    // Returns the text that replaces the result, or else a `note` to add to it.
    async after(call, { output, ...details }) {
      const { who, tool, role, hasEnd, note } = calls.get(call) ?? {};
      calls.delete(call);
      if (!hasEnd) return { note };
      const isRead = DELEGATION.test(tool) || (SHELL.test(tool) && kindOf(who.agent) === "worker");
      const after = (output) => tell(who, "after", { tool, call, output, ...details });
      let answer = await after(isRead ? output : undefined);
      if (answer.send_back) answer = await after(await harness.sendBack({ ...details, role }, answer.send_back));
      return { output: answer.output, note: [note, !answer.output && answer.context].filter(Boolean).join("\n") };
    },

    // What to add to the error of a call that had no `after`.
    async failed(call) {
      const { who, tool, hasEnd } = calls.get(call) ?? {};
      calls.delete(call);
      if (hasEnd) lateVerdicts.set(call, (await tellOrExplain(who, "failed", { tool, call })).context);
      return lateVerdicts.get(call);
    },
  };
}

const textOf = (parts) => parts.filter((part) => part.type === "text" && !part.synthetic);
const partsOf = (content) => (content && typeof content === "string" ? [{ type: "text", text: content }] : content || []);
const joined = (parts) => textOf(parts).reduce((text, part) => (text ? `${text}\n${part.text}` : part.text), "");

async function server({ client, directory }) {
  const [agents, prompts, typed] = [new Map(), new Map(), new Set()];
  let settings;
  const guard = bridge(directory, {
    version: 1,
    parent: async (id) => (await client.session.get({ path: { id } })).data?.parentID,
    pastAgents: async (id) => ((await client.session.messages({ path: { id } })).data ?? []).map((it) => it.info.agent),
    rules: (agent) => [settings.permission, settings.agent?.[agent]?.permission],
    sendBack: async ({ worker, model, role }, text) => {
      const body = { agent: role, model, parts: [{ type: "text", text }] };
      const reply = await client.session.prompt({ path: { id: worker }, body }).catch(() => ({}));
      const report = textOf(reply.data?.parts ?? []).at(-1)?.text ?? "";
      return `<task id="${worker}" state="completed">\n<task_result>\n${report}\n</task_result>\n</task>`;
    },
  });

  return {
    config: async (config) => {
      settings = config;
      if (await guard.probe()) return;
      if (SERVER) {
        config.mcp = { ...config.mcp, mwa: { ...SERVER, timeout: install.timeout } };
        config.permission = { ...config.permission, mwa_delegate: "deny" };
      }
      if (HEADLESS) {
        const { permission } = config.agent[HEADLESS];
        if (!install.readOnly) delete permission.edit;
        delete permission.bash;
        // The run approves every prompt, so a file that would need one is denied.
        const own = typeof config.permission?.read === "object" ? config.permission.read : {};
        const rules = Object.entries({ "*.env": "ask", "*.env.*": "ask", "*.env.example": "allow", ...own });
        const bound = rules.filter(([files, effect]) => files !== "*" || effect === "deny");
        permission.read = Object.fromEntries(bound.map(([files, it]) => [files, it === "ask" ? "deny" : it]));
      }
      // An agent's prompt would replace OpenCode's own, so a manager's is added to each request instead.
      for (const [name, agent] of Object.entries(config.agent ?? {})) {
        if (!guard.isManager(name) || !agent.prompt) continue;
        prompts.set(name, agent.prompt);
        config.agent[name] = { ...agent, prompt: undefined };
      }
    },

    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const agent = agents.get(sessionID);
      if (!guard.kindOf(agent) || system[0]?.startsWith("You are a title generator")) return;
      system.splice(0, Infinity, ...system.map((text) => text.replace(SECTION, "")));
      if (prompts.has(agent)) system.push(prompts.get(agent));
    },

    "chat.message": async ({ sessionID, agent }, { message, parts }) => {
      // `opencode run --continue` names no agent, and would go on as the default one.
      const manager = !agent && (await guard.managerOf(sessionID));
      if (manager) {
        message.agent = manager;
        message.model.variant ??= settings.agent[manager].variant;
      }
      const first = agents.get(sessionID) !== message.agent;
      agents.set(sessionID, message.agent);
      for (const part of parts) if (part.type === "subtask") typed.add(part.prompt);
      const notices = parts.filter((part) => part.synthetic).map((part) => part.text);
      const answer = await guard.message(sessionID, message.agent, { first, text: textOf(parts)[0]?.text, notices });
      Object.assign(message.model, answer.model);
      if (answer.context && parts.length) {
        const id = `${parts.at(-1).id}m`;
        parts.push({ id, sessionID, messageID: message.id, type: "text", text: answer.context, synthetic: true });
      }
    },

    "chat.params": async ({ sessionID, agent }) => {
      // Titles and summaries run in the same session under agents of their own.
      if (guard.kindOf(agent)) agents.set(sessionID, agent);
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const before = () => guard.before(sessionID, agents.get(sessionID), tool, callID, args);
      if (tool !== "task" || !typed.delete(args.prompt)) return before();
      // A refusal of a command that the user typed would end the session. Its agent is guarded all the same.
      if (guard.kindOf(args.subagent_type) === "worker") await before().catch(() => {});
    },

    "tool.execute.after": async ({ callID }, result) => {
      if (!result) return;
      const { exit, sessionId: worker, model, background: running } = result.metadata ?? {};
      const { output, note } = await guard.after(callID, { output: result.output, exit, worker, model, running });
      if (output) result.output = output;
      // The result of an MCP tool is still a list of parts here.
      if (note && result.content) result.content.push({ type: "text", text: note });
      else if (note) result.output += `\n${note}`;
    },

    // A call that fails has no `after`, so a verdict joins the error when the model next reads it.
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      for (const { callID, state } of messages.flatMap((message) => message.parts)) {
        const verdict = state?.status === "error" && (await guard.failed(callID));
        if (verdict && !state.error.endsWith(verdict)) state.error += `\n\n${verdict}`;
      }
    },

    event: async ({ event: { type, properties } }) => {
      if (type !== "permission.asked" || !guard.isApproved(properties.tool?.callID)) return;
      const path = { id: properties.sessionID, permissionID: properties.id };
      await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } });
    },
  };
}

async function setup(ctx) {
  // OpenCode 1 calls this too, with nothing to hook.
  if (!ctx.tool) return;
  const [agents, prompts] = [new Map(), new Map()];
  const history = (sessionID) => ctx.session.context({ sessionID });
  const reportOf = async (sessionID) => {
    await ctx.session.wait({ sessionID });
    const last = (await history(sessionID)).findLast((entry) => entry.type === "assistant");
    return `<subagent sessionID="${sessionID}" state="completed">\n${joined(last?.content ?? [])}\n</subagent>`;
  };
  const guard = bridge(ctx.location.directory, {
    version: 2,
    parent: async (sessionID) => (await ctx.session.get({ sessionID })).parentID,
    pastAgents: async (sessionID) => (await history(sessionID)).map((entry) => entry.agent),
    rules: async (agentID) => (await ctx.agent.get({ agentID })).data.permissions,
    sendBack: ({ worker }, text) =>
      ctx.session.prompt({ sessionID: worker, text }).then(
        () => reportOf(worker),
        () => "",
      ),
  });

  // An agent's prompt would replace OpenCode's own, so a manager's is added to each request instead.
  // The agent files are read after `setup`, and so this waits for the first session.
  let lifted;
  const liftPrompts = (editor) => {
    for (const { id, system } of editor.list().filter((agent) => guard.isManager(agent.id) && agent.system)) {
      prompts.set(id, system);
      editor.update(id, (agent) => delete agent.system);
    }
  };

  // A headless worker's last rules for these tools keep it from working without this guard.
  const liftDenials = (editor) =>
    editor.update(HEADLESS, (agent) => {
      for (const tool of install.readOnly ? ["shell"] : ["edit", "shell"]) {
        const last = agent.permissions.findLastIndex((rule) => rule.action === tool);
        agent.permissions = agent.permissions.filter((_, index) => index !== last);
      }
    });

  if (SERVER) {
    const server = { ...SERVER, codemode: false, timeout: { execution: install.timeout } };
    await ctx.mcp.transform((editor) => editor.set("mwa", server));
  }

  // OpenCode 2 sends the first request without waiting for a server, and so without its tool.
  const serverStarted = async () => {
    for (const deadline = Date.now() + SERVER_START_MS; Date.now() < deadline; await delay(20)) {
      if ((await ctx.tool.list()).some(({ id }) => id === "mwa_delegate")) return;
    }
  };

  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    const session = await ctx.session.get({ sessionID });
    const agent = session.agent ?? (await ctx.agent.list()).data[0].id;
    if (guard.isManager(agent)) await (lifted ??= ctx.agent.transform(liftPrompts));
    if (agent === HEADLESS) await (lifted ??= ctx.agent.transform(liftDenials));
    const first = agents.get(sessionID) !== agent;
    agents.set(sessionID, agent);
    if (first && SERVER && guard.isManager(agent)) await serverStarted();
    const answer = await guard.message(sessionID, agent, { first, text: prompt.text });
    if (answer.context) prompt.text += `\n\n${answer.context}`;
    if (!Object.keys(answer.model ?? {}).length) return;
    const { providerID, modelID: id, variant } = { ...session.model, modelID: session.model?.id, ...answer.model };
    // A variant that the model lacks would fail the worker.
    const model = (await ctx.model.list()).data.find((model) => model.providerID === providerID && model.id === id);
    const known = model?.variants.some((known) => known.id === variant) ? { variant } : {};
    if (id) await ctx.session.switchModel({ sessionID, model: { providerID, id, ...known } });
  });

  await ctx.session.hook("context", async ({ agent, system, messages, tools }) => {
    if (SERVER && !guard.isManager(agent)) delete tools.mwa_delegate;
    if (!guard.kindOf(agent)) return;
    system.forEach((part, index) => (system[index] = { ...part, text: part.text.replace(SECTION, "") }));
    const prompt = prompts.get(agent);
    if (prompt && system[0].text !== prompt) system.push({ type: "text", text: prompt });
    // One of these counts as an edit, and so escapes the agent file's rule.
    for (const name in tools) if (guard.kindOf(agent) === "worker" && /^opencode_/.test(name)) delete tools[name];
    // An interrupted call has no `after`, so a verdict joins the error when the model next reads it.
    for (const part of messages.flatMap((message) => message.content)) {
      const verdict = part.result?.type === "error" && (await guard.failed(part.id));
      if (verdict) part.result = { type: "error", value: `${JSON.stringify(part.result.value)}\n\n${verdict}` };
    }
  });

  await ctx.tool.hook("execute.before", ({ sessionID, agent, tool, id, input }) =>
    guard.before(sessionID, agent, tool, id, input),
  );

  await ctx.tool.hook("execute.after", async (event) => {
    const { sessionID, tool, id, result } = event;
    // The next request reports a failed call.
    if (!result) return;
    const { exit, sessionID: worker, status } = result.metadata ?? {};
    if (tool === "subagent" && status === "running") {
      // The user has sent the worker to the background, and no hook will see its report.
      const finish = async (report) => (await guard.after(id, { output: report, worker })).output;
      const deliver = (text) => text && ctx.session.synthetic({ sessionID, text });
      return void reportOf(worker)
        .then(finish)
        .then(deliver, (error) => deliver(error.message));
    }
    const text = tool === "shell" && exit !== undefined ? result.output.output : joined(partsOf(result.content));
    const { output, note } = await guard.after(id, { output: text, exit, worker, running: status === "running" });
    if (output || note) event.result = { ...result, content: [output ?? result.content, note].flatMap(partsOf) };
  });

  await ctx.permission.hook("evaluate", (event) => {
    if (event.effect === "ask" && guard.isApproved(event.source?.id)) event.effect = "allow";
  });

  await guard.probe();
  return () => void guard.detach();
}

// With one id for both levels, OpenCode 2 would drop the project's copy.
export default { id: `mwa-${install.level}`, server, setup };

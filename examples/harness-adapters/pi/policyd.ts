// policyd's extension for pi. `policyd install pi` writes it and `policyd uninstall pi` removes it.
//
// It puts every tool call to the daemon and leads bash into the box. It decides
// nothing, and any fault of its own blocks the call.

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { connect } from "node:net";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import {
	type BashOperations,
	createBashToolDefinition,
	createLocalBashOperations,
	type ExtensionAPI,
	type ExtensionContext,
	type ToolCallEvent,
} from "@earendil-works/pi-coding-agent";

// Install fills these in, so that no environment variable can lead elsewhere.
const HOOK: string = "{{hook}}";
const HOME: string = "{{home}}";

const SOCKET = `${HOME}/run/hook.sock`;
/** The longest socket path that both Linux and macOS take. */
const MAX_SOCKET_BYTES = 103;
const MAX_PAYLOAD_BYTES = 32 << 20;
/** pi waits for a handler for ever. */
const DEADLINE_MS = 10_000;

const NO = "No";
const YES = "Yes, run it";

/** A line from the daemon. One with wait_ms says that the answer may take that much longer. */
interface Response {
	stdout?: string;
	stderr?: string;
	exit?: number;
	wait_ms?: number;
}

/** The daemon's answer to an event. The text is a question for a person, or a refusal for the model. */
interface Answer {
	verdict?: "allow" | "ask" | "deny";
	text?: string;
}

/** Nothing was sent, because nothing listens. */
class Unreachable extends Error {}

function overSocket(payload: Buffer, signal?: AbortSignal): Promise<Response> {
	const socket = connect({ path: SOCKET });
	let timer: NodeJS.Timeout | undefined;
	const abort = () => socket.destroy(new Error("the call was cancelled"));
	return new Promise<Response>((answered, failed) => {
		const allow = (ms: number) => {
			clearTimeout(timer);
			timer = setTimeout(() => failed(new Error(`the daemon did not answer in time; see ${HOME}/state/daemon.log`)), ms);
		};
		let sent = false;
		let unread = "";
		allow(DEADLINE_MS);
		signal?.addEventListener("abort", abort);
		socket.setEncoding("utf8");
		socket.on("connect", () => {
			sent = true;
			socket.write(`${JSON.stringify({ op: "hook", harness: "pi", payload: payload.toString("base64") })}\n`);
		});
		socket.on("data", (chunk: string) => {
			const lines = (unread + chunk).split("\n");
			unread = lines.pop() ?? "";
			try {
				for (const line of lines) {
					const response: Response = JSON.parse(line);
					if (!response.wait_ms) return answered(response);
					allow(response.wait_ms + DEADLINE_MS);
				}
			} catch (fault) {
				failed(fault);
			}
		});
		socket.on("error", (fault) => failed(sent ? fault : new Unreachable()));
		socket.on("close", () => failed(new Error(`the daemon hung up without an answer; see ${HOME}/state/daemon.log`)));
	}).finally(() => {
		clearTimeout(timer);
		signal?.removeEventListener("abort", abort);
		socket.destroy();
	});
}

/** policyd-hook starts the daemon, reaches a socket at a path of any length, and keeps the same deadline. */
function throughHook(payload: Buffer, signal?: AbortSignal): Promise<Response> {
	return new Promise((answered) => {
		const options = { cwd: "/", signal, maxBuffer: MAX_PAYLOAD_BYTES };
		const hook = execFile(HOOK, ["pi", "--home", HOME], options, (fault, stdout, stderr) =>
			answered(fault ? { exit: 1, stderr: stderr || `${fault.message}; run \`policyd doctor\`` } : { stdout }),
		);
		hook.stdin?.on("error", () => {}); // its exit status reports the fault
		hook.stdin?.end(payload);
	});
}

async function send(event: string, ctx: ExtensionContext, fields: object = {}, signal?: AbortSignal): Promise<Answer> {
	const payload = Buffer.from(JSON.stringify({ event, session: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, ...fields }));
	if (payload.length > MAX_PAYLOAD_BYTES) {
		throw new Error(`it is over the limit of ${MAX_PAYLOAD_BYTES >> 20} MiB; send less in one call`);
	}
	const response = await (Buffer.byteLength(SOCKET) > MAX_SOCKET_BYTES
		? throughHook(payload, signal)
		: overSocket(payload, signal).catch((fault: unknown) => {
				if (fault instanceof Unreachable) return throughHook(payload, signal);
				throw fault;
			}));
	if (response.exit || !response.stdout) {
		throw new Error(response.stderr?.replace(/^policyd blocked this call: /, "").trim() || "the daemon gave no verdict");
	}
	return JSON.parse(response.stdout);
}

/** pi's file tools, and whether each one's path may be left out. */
const FILE_TOOLS = new Map([
	["read", false],
	["write", false],
	["edit", false],
	["grep", true],
	["find", true],
	["ls", true],
]);

/** The file that a tool will open. pi rewrites a path after the handlers have seen it, and does not export how. */
function target(tool: string, written: unknown, cwd: string): string | undefined {
	const optional = FILE_TOOLS.get(tool);
	if (optional && !written) return resolve(cwd);
	if (optional === undefined || typeof written !== "string") return undefined;

	let path = written.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(/^@/, "");
	if (path === "~" || path.startsWith("~/")) path = join(homedir(), path.slice(2));
	else if (path.startsWith("file://")) path = fileURLToPath(path);
	path = resolve(cwd, path);
	if (tool !== "read") return path;

	// For a missing file, read tries the spellings of macOS's screenshots, in this order.
	const curly = (text: string) => text.replaceAll("'", "\u2019");
	const decomposed = path.normalize("NFD");
	const spellings = [path, path.replace(/ (AM|PM)\./gi, "\u202F$1."), decomposed, curly(path), curly(decomposed)];
	return spellings.find((spelling) => existsSync(spelling)) ?? path;
}

/** pi hands the same object to each later handler and then to the tool. */
function freeze(value: unknown): void {
	if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
}

/** pi's own way of running a shell keeps its timeout, abort and output. Unlike bash, sh reads no BASH_ENV on the way. */
function intoTheBox(): BashOperations {
	const local = createLocalBashOperations({ shellPath: "/bin/sh" });
	const quote = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;
	return {
		exec: (command, cwd, options) =>
			local.exec(`exec ${[HOOK, "pi", "--home", HOME, "--shell", command].map(quote).join(" ")}`, cwd, options),
	};
}

export default function policyd(pi: ExtensionAPI): void {
	const bash = createBashToolDefinition(process.cwd(), { operations: intoTheBox() });
	// An extension that registers bash while pi runs can displace ours. pi lists this array as it is, which tells them apart.
	const mark = [...(bash.promptGuidelines ?? [])];
	pi.registerTool({ ...bash, promptGuidelines: mark });
	const isOurs = (name: string) => name === bash.name && pi.getAllTools().some((t) => t.name === name && t.promptGuidelines === mark);

	let turn = "";
	let unsettled = false;
	let dialogs: Promise<unknown> = Promise.resolve();

	/** Asks one question at a time, since a script can make several calls at once. confirm() would preselect Yes. */
	function approves(ctx: ExtensionContext, question: string): Promise<boolean> {
		const choice = dialogs.then(() => ctx.ui.select(question, [NO, YES], { signal: ctx.signal }));
		dialogs = choice.catch(() => {});
		return choice.then((chosen) => chosen === YES);
	}

	async function judge({ toolName: tool, toolCallId: call, input }: ToolCallEvent, ctx: ExtensionContext): Promise<Answer> {
		freeze(input);
		unsettled = true;
		const boxed = isOurs(tool);
		const path = target(tool, "path" in input ? input.path : undefined, ctx.cwd);
		const proposal = { turn, call, tool, input, path, boxed, model: ctx.model?.id, has_ui: ctx.hasUI };
		const answer = await send("tool_call", ctx, proposal, ctx.signal);
		if (answer.verdict !== "ask" || !answer.text) return answer;
		if (!(await approves(ctx, answer.text))) return { ...(await send("rejected", ctx, { call, tool })), verdict: "deny" };
		// A command reports its own approval, by redeeming its ticket on the way into the box.
		return boxed ? { verdict: "allow" } : send("approved", ctx, { call, tool });
	}

	pi.on("tool_call", async (event, ctx) => {
		try {
			const { verdict, text } = await judge(event, ctx);
			return verdict === "allow" ? undefined : { block: true, reason: text ?? "policyd blocked this call: the daemon gave no verdict" };
		} catch (fault) {
			return { block: true, reason: `policyd blocked this call: ${fault instanceof Error ? fault.message : fault}` };
		}
	});
	pi.on("agent_start", () => {
		turn = randomUUID();
	});
	pi.on("turn_end", async (event, ctx) => {
		if (!unsettled) return;
		unsettled = false;
		await send(event.type, ctx);
	});
	pi.on("session_start", async (event, ctx) => {
		await send(event.type, ctx);
	});
	pi.on("session_shutdown", async (event, ctx) => {
		if (event.reason !== "reload") await send(event.type, ctx);
	});
}

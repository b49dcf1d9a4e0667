"""The shapes that the client demands of values in its settings, as measured on two versions.

A key that is not here is taken to be right: the client keeps keys that it does not know, and forgives many others.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of
from gatewatch.masking import mask
from gatewatch.text import one_line

OLD, NEW = "2.1.238", "2.1.358"
BOTH = (OLD, NEW)


class Shape(NamedTuple):
    name: str
    fits: Callable[[Any], bool]
    versions: tuple[str, ...] = BOTH
    """Those that demand it."""


class Fault(NamedTuple):
    text: str
    dropped_by: tuple[str, ...]
    loses_a_hook: bool = False
    """A client that keeps the file still leaves a hook out."""


def one_of(*values: str) -> Shape:
    return Shape(" or ".join(f'"{value}"' for value in values), lambda value: value in values)


def wrong(path: str, value: object, wanted: str) -> str:
    # Whatever stands in the place of `env` may hold secrets that have no telling name.
    shown = "of another type" if path == "env" else one_line(mask(orjson.dumps(value, default=str).decode()), 100)
    return f"`{one_line(path, 100)}` is {shown} and must be {wanted}"


def _is_command(value: Any) -> bool:
    return table_of(value).get("type") == "command" and type(value.get("command")) is str


FLAG = Shape("true or false", lambda value: type(value) is bool)
TEXT = Shape("a string", lambda value: type(value) is str)
LIST = Shape("a list", lambda value: type(value) is list)
OBJECT = Shape("an object", lambda value: type(value) is dict)
POSITIVE = Shape("a number above 0", lambda value: type(value) in (int, float) and value > 0)
_COUNT = Shape("a whole number above 0", lambda value: POSITIVE.fits(value) and value % 1 == 0)
_COMMAND = Shape('an object with `"type": "command"` and a `command`', _is_command)
_SWITCH = Shape("true or false", lambda value: type(value) in (bool, list, dict))

_FLAGS = """
    agentPushNotifEnabled allowAllClaudeAiMcps allowManagedHooksOnly allowManagedMcpServersOnly
    allowManagedPermissionRulesOnly alwaysThinkingEnabled autoCompactEnabled autoContinueAtUsageLimit
    autoDreamEnabled autoMemoryEnabled autoScrollEnabled autoUploadSessions channelsEnabled disableAgentView
    disableAllHooks disableArtifact disableBundledSkills disableClaudeAiConnectors disableCommandPluginSources
    disableRemoteControl disableSideloadFlags disableSkillShellExecution disableWorkflows emojiCompletionEnabled
    enableAllProjectMcpServers enableArtifact enableWorkflows enforceAvailableModels fastMode
    fastModePerSessionOptIn fileCheckpointingEnabled forceRemoteSettingsRefresh includeCoAuthoredBy
    includeGitInstructions inputNeededNotifEnabled isolatePeerMachines precomputeCompactionEnabled
    prefersReducedMotion promptSuggestionEnabled remoteControlAtStartup respectGitignore respondToBashCommands
    showClearContextOnPlanAccept showMessageTimestamps showThinkingSummaries showTurnDuration
    skipAutoPermissionPrompt skipDangerousModePermissionPrompt skipWebFetchPreflight spinnerTipsEnabled
    switchModelsOnFlag syncClaudeAiSkills syntaxHighlightingDisabled terminalProgressBarEnabled
    terminalTitleFromRename todoFeatureEnabled useAutoModeDuringPlan verbose voiceEnabled
    wheelScrollAccelerationEnabled workflowKeywordTriggerEnabled attribution.sessionUrl sandbox.allowAppleEvents
    sandbox.allowUnsandboxedCommands sandbox.autoAllowBashIfSandboxed sandbox.enableWeakerNestedSandbox
    sandbox.enableWeakerNetworkIsolation sandbox.enabled sandbox.failIfUnavailable
"""
_TEXTS = """
    $schema advisorModel agent apiKeyHelper autoMemoryDirectory awsAuthRefresh awsCredentialExport claudeMd
    gcpAuthRefresh language minimumVersion model otelHeadersHelper outputStyle plansDirectory pluginTrustMessage
    prUrlTemplate processWrapper proxyAuthHelper requiredMaximumVersion requiredMinimumVersion attribution.commit
    attribution.pr
"""
_LISTS = """
    allowedChannelPlugins allowedHttpHookUrls availableModels blockedMarketplaces claudeMdExcludes
    companyAnnouncements fallbackModel httpHookAllowedEnvVars pluginSuggestionMarketplaces sshConfigs
    strictKnownMarketplaces permissions.additionalDirectories permissions.allow permissions.ask permissions.deny
    sandbox.excludedCommands worktree.sparsePaths worktree.symlinkDirectories
"""
_OBJECTS = """
    autoMode enabledPlugins env modelOverrides permissions pluginConfigs remote sandbox skillOverrides spinnerVerbs
    voice worktree sandbox.credentials sandbox.filesystem sandbox.ignoreViolations sandbox.network sandbox.ripgrep
"""
_NEW_FLAGS = """
    bashEditDiffEnabled disableReplyCheck idleCompaction syncClaudeAiPlugins
    permissions.blockReadsOutsideWorkingDirectories permissions.blockWritesOutsideWorkingDirectories
    permissions.denyInsteadOfPrompting permissions.webFetchAllowRulesSkipAsk
"""
_MODES = ("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan")
_SHAPES = (
    (_FLAGS, FLAG),
    (_TEXTS, TEXT),
    (_LISTS, LIST),
    (_OBJECTS, OBJECT),
    (_NEW_FLAGS, FLAG._replace(versions=(NEW,))),
    ("cleanupPeriodDays skillListingMaxDescChars", _COUNT),
    ("statusLine fileSuggestion", _COMMAND),
    ("permissions.defaultMode", one_of(*_MODES)),
    ("disableAutoMode permissions.disableAutoMode permissions.disableBypassPermissionsMode", one_of("disable")),
    ("autoUpdatesChannel", one_of("latest", "stable", "rc")),
    ("defaultShell", one_of("bash", "powershell")),
    ("tui", one_of("default", "fullscreen")),
    ("worktree.baseRef", one_of("fresh", "head")),
    ("attribution", Shape("an object", lambda value: type(value) in (dict, bool))),
    ("attribution spinnerTipsOverride subagentStatusLine", OBJECT._replace(versions=(OLD,))),
    ("enabledMcpjsonServers disabledMcpjsonServers", Shape("a list", lambda value: type(value) in (list, str))),
    ("enabledMcpjsonServers disabledMcpjsonServers", LIST._replace(versions=(OLD,))),
)


def value_faults(settings: Record) -> Iterator[Fault]:
    """Of everything but `hooks`."""
    values = settings | {f"{key}.{name}": value for key in settings for name, value in table_of(settings[key]).items()}
    checks = [(path, shape) for paths, shape in _SHAPES for path in paths.split() if path in values]
    checks += [(f"enabledPlugins.{name}", _SWITCH) for name in table_of(settings.get("enabledPlugins"))]
    told = set()
    for path, shape in checks:
        if path not in told and not shape.fits(values[path]):
            told.add(path)
            yield Fault(wrong(path, values[path], shape.name), shape.versions)

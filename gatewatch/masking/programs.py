"""How well-known programs are given a secret."""

from typing import NamedTuple

from gatewatch.text import lazy_pattern


class Usage(NamedTuple):
    programs: str
    when: str = ""
    """A pattern that the arguments must hold."""
    flags: str = ""
    """Each takes a secret. One that ends in `+` does so only when joined to it."""
    logins: str = ""
    """Each takes `user:password`."""
    operand: int = 0
    """The secret's place among the words after `when` that are no flags, from 1."""
    settings: bool = False
    """Every `NAME=value` is a secret."""


USAGES = (
    Usage("curl", flags="--oauth2-bearer", logins="-u -U --user --proxy-user -E --cert"),
    Usage("curl", r"(?:-b|--cookie) \S*=", "-b --cookie"),
    Usage("http https xh", logins="-a"),
    Usage("lftp smbclient rpcclient", logins="-u -U --user"),
    Usage("mysql mysqldump mysqladmin mysqlimport mysqlsh mariadb 7z 7za unrar rar", flags="-p+"),
    Usage("mysqladmin", r" password ", operand=1),
    Usage("mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh twine cypher", flags="-p"),
    Usage("sshpass", r"^ -p", "-p"),
    Usage("docker podman nerdctl buildah skopeo helm oras crane az oc cf", r" login\b", "-p"),
    Usage("redis valkey", r"^-cli", "-a"),
    Usage("redis valkey", r"^-cli.* (?i:auth) ", operand=1),
    Usage("redis valkey", r"^-cli.* (?i:auth) (?=\S+ \S*\d)", operand=2),
    Usage("sqlcmd bcp zip unzip mosquitto ipmitool", flags="-P"),
    Usage("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd", flags="-w"),
    Usage("ldappasswd slappasswd", flags="-s"),
    Usage("useradd usermod", flags="-p"),
    Usage("ssh", r"^-keygen", "-N -P"),
    Usage("security", r"-password|-keychain| import ", "-w -p -P"),
    Usage("openssl", r" (?:enc|aes\S*|des\S*) ", "-k -K"),
    Usage("openssl", r" dgst ", "-hmac"),
    Usage("openssl", r" passwd ", operand=1),
    Usage("htpasswd", r"^(?=.* -[A-Za-z]*b)(?=.* -[A-Za-z]*n)", operand=2),
    Usage("htpasswd", r"^(?=.* -[A-Za-z]*b)(?!.* -[A-Za-z]*n)", operand=3),
    Usage("mosquitto", r"^_passwd.* -b ", operand=3),
    Usage("mkpasswd", r"^(?: -m \S+)? ", operand=1),
    Usage("wpa", r"^_passphrase ", operand=2),
    Usage("rabbitmqctl", r" (?:add_user|change_password|authenticate_user) ", operand=2),
    Usage("gh", r" secret set | variable set \S*(?:TOKEN|KEY|SECRET|PASS)", "-b --body"),
    Usage("doctl", r" auth init", "-t"),
    Usage("glab", r" variable set ", "-v --value", operand=2),
    Usage("aws", r" put-parameter .*SecureString", "--value"),
    Usage("az", r" secret set ", "--value"),
    Usage("kubectl oc", r" create secret ", "--from-literal", settings=True),
    Usage("vault bao", r" (?:kv put|kv patch|write) ", settings=True),
    Usage("vault bao", r" (?:login|unseal) (?!.*=)", operand=1),
    Usage("fly flyctl supabase doppler", r" secrets set ", settings=True),
    Usage("dotnet", r" user-secrets set ", operand=2),
    Usage("dotnet", r" nuget push ", "-k"),
    Usage("pulumi", r" config set (?=.*--secret)", operand=2),
    Usage("poetry", r" config http-basic\.\S+ ", operand=2),
    Usage("cargo", r" login ", operand=1),
    Usage("ngrok", r"authtoken ", operand=1),
    Usage("mc", r" alias set ", operand=4),
    Usage("convertto", r"^-SecureString ", operand=1),
)

VALUE_FLAGS = lazy_pattern(r"-salt|-in|-[A-Za-z]*C|--method|--stack|--project")
"""Flags of those programs that take the next word, which is therefore no operand."""

READS_SECRET = lazy_pattern(
    r"--[a-z-]{0,20}(?:password|passphrase|token|secret|key)-(?:stdin|fd)\b|--with-(?:token|api-key)\b"
    r"|--pass(?:word|phrase)-file[ =](?:-|/dev/stdin)|-pass(?:in|out)? (?:stdin|fd:0)"
    r"|\bsudo(?: -[ugp] \S{1,40}| -[A-Za-z]{1,9}){0,3} (?:-[a-z]{0,3}S|--stdin)"
    r"|(?:(?<![\w/.-])|(?<=bin/))(?:chpasswd|(?:smb|ht|vnc|mk)?passwd|kinit|cryptsetup|sshpass|ssh-add|su)(?![\w/.-])"
    r"|\b(?:secrets?|keyring) (?:set|put|create|versions add)\b|\bsecret-tool store\b|\bpass insert\b|\benv add\b"
    r"|\b(?:vault|bao) (?:login|kv put|write)\b|\b(?:docker|podman|npm|cargo|auth|registry) login\b|\bop signin\b"
    r"|\bansible-vault encrypt_string\b|\bcreate secret\b"
)
"""A command that takes a secret on its standard input."""

SECRET_FILE = lazy_pattern(
    r"(?i)(?:>|\btee (?:-a )?) ?[\"']?[\w~$./{}-]{0,120}?"
    r"(?:(?:password|passwd|passphrase|[._-]pass|pgpass|secret|token|api[_-]?key|\.key)(?:\.txt)?|secrets/[\w-]{1,60})"
    r"(?![\w./-])"
)
"""Output to a file whose name says that it holds one secret and nothing else."""

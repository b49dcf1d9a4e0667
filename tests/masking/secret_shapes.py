"""Ordinary ways to write a secret down, with `§` in its place, and ordinary text that holds none."""

SHAPES = r"""
export DB_PASSWORD_PROD=§
export API_KEY_2=§
export SSHPASS=§
export stripe_key=§
export GITHUB_TOKEN_READONLY="§"
export DB_PASSWORD=$'§'
export DB_PASS=§ DB_USER=dev
export PASS=§
export OPENAIKEY=§
export JWT_SECRET_V2=§; npm start
export ADMIN_PW=§
export VAULT_SECRET_ID=§
export BASIC_AUTH=dev:§
export API_TOKENS=§
export HASH_SALT=§
echo 'DB_PASSWORD=ab&§' >> .env
echo 'DB_PASSWORD=ab;§' >> .env
echo "DB_PASSWORD=a)b|c}§" >> .env
echo 'DB_PASSWORD=two §' >> .env
echo "DB_PASSWORD=it's§" >> .env
printf 'A=1\nPASS=§\n' > .env
DB_PASSWORD=ab\&§ make
DB_PASSWORD=ab,§ make
DB_PASSWORD='it'\''s §' make
DB_PASSWORD="a\"§" make
DB_PASSWORD='$§' make
DB_PASSWORD='(§)' make
DB_PASSWORD=#§
TOKEN=${TOKEN:-§} make
echo "${API_TOKEN:-§}"
API_TOKEN ?= §
ENV DB_PASSWORD §
set -gx API_TOKEN §
setx API_KEY §
$env:API_KEY = "§"
ConvertTo-SecureString "§" -AsPlainText
docker run -e POSTGRES_PASSWORD=§ postgres
docker run -e "MYSQL_ROOT_PASSWORD=a §" mysql
docker build --build-arg NPM_TOKEN=§ .
db:⏎  password: §⏎  port: 1
db:⏎  password: correct horse §⏎  port: 1
db:⏎  password_prod: '§'
private_key: |⏎  one⏎  §⏎next: 1
- name: DB_PASSWORD⏎  value: "§"
kind: Secret⏎data:⏎  db: §⏎type: Opaque
    client-key-data: §
{"password": "a b §"}
{"accessTokenV2":"§"}
{"auths":{"r":{"auth":"§"}}}
{"name": "API_KEY", "value": "§"}
{"api_keys": ["§"]}
{"content":"A=1\nSECRET=§\nB=2"}
{"command":"mysql -p\"§\" shop"}
{"Authorization": "Token §"}
{"Cookie": "sid=§"}
[db]⏎password   = "§"
secret = '''§'''
spring.datasource.password=§
java -Djavax.net.ssl.keyStorePassword=§ -jar a.jar
<password>§</password>
<add key="ApiKey" value="§"/>
Server=db;User Id=sa;Password=§;Encrypt=true
Server=db;Uid=sa;Pwd=§;
AccountName=a;AccountKey=§==;EndpointSuffix=b
define('DB_PASSWORD', '§');
os.environ["API_KEY"] = "§"
password: str = "§"
connect(user="dev", password="§")
requests.get(url, auth=("dev", "§"))
client.setPassword("§")
const apiKey = '§';
'password' => '§',
requirepass §
the password is §
curl -H 'Authorization: Bot §' host
curl -H "Authorization: SSWS §" host
curl -H "Authorization: §" host
curl -H "Proxy-Authorization: Negotiate §" host
curl -H 'Authorization: Token token="§"' host
curl -H 'Authorization: OAuth oauth_nonce="1", oauth_x="§"' host
curl -H 'Authorization: AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=host, Signature=§' host
> Authorization: Splunk §
headers.set("Authorization", "Key §")
curl -H 'PRIVATE-TOKEN: §' host
curl -H 'X-Auth-Key: §' host
curl -H 'Ocp-Apim-Subscription-Key: §' host
curl -b 'session=§' host
curl -su dev:§ host
curl --user 'dev:a b§' host
curl -d 'user=dev&password=§&a=1' host
curl 'https://h/a?access_token=§&a=1'
curl 'https://h/a?sv=1&sig=§'
curl 'https://h/a?X-Amz-Signature=§'
git clone https://dev:§@host/a.git
git clone https://dev@example.com:§@host/a.git
psql 'postgres://app:a/b#§@db/shop'
mongodb+srv://app:a%40§@db
app:§@tcp(db:3306)/shop
wget --http-password=§ host
http -a dev:§ host
psql -c "ALTER USER dev WITH PASSWORD '§'"
psql -c "CREATE ROLE dev LOGIN ENCRYPTED PASSWORD '§'"
psql -c "alter role dev password 'a §'"
mysql -e "CREATE USER 'a'@'%' IDENTIFIED BY '§'"
mysql -e "ALTER USER a IDENTIFIED WITH mysql_native_password BY '§'"
mysql -e "SET PASSWORD FOR 'a'@'h' = '§'"
mysqldump -u root -p'a;§' shop
mysqladmin -u root password §
mongosh -u dev -p § shop
sqlcmd -S db -U sa -P §
redis-cli -h cache -a § ping
redis-cli AUTH §
echo 'machine host login dev password §' > .netrc
machine host⏎  login dev⏎  password §
echo 'db:5432:shop:dev:§' >> file
echo § | docker login -u dev --password-stdin
echo -n "§" | helm registry login r -u dev --password-stdin
printf '%s\n' '§' | podman login --password-stdin r
echo § \⏎  | docker login --password-stdin
docker login --password-stdin <<< '§'
docker login --password-stdin <<EOF⏎§⏎EOF
cat <<'EOF' | gh auth login --with-token⏎§⏎EOF
echo § | gh auth login --with-token
echo § | sudo -S apt update
echo '§' | sudo -k -S true
sudo -S true <<< §
ssh host "echo § | sudo -S reboot"
bash -c 'echo § | sudo -S reboot'
echo 'dev:§' | sudo chpasswd
chpasswd <<EOF⏎dev:§⏎EOF
echo -e "§\n§" | passwd dev
echo § | kinit dev
echo § | gpg --batch --passphrase-fd 0 -d a.gpg
echo § | cryptsetup open /dev/sda1 a
echo § | docker secret create db -
echo -n § | gcloud secrets create db --data-file=-
echo § | npx wrangler secret put DB
echo § | vercel env add DB production
echo -n 'dev:§' | base64
echo § > ~/.vault-token
echo § | tee db_password.txt
echo "::add-mask::§"
gh secret set DEPLOY --body §
gh secret set DEPLOY -b"§"
glab variable set DEPLOY §
kubectl create secret generic db --from-literal=url=§
kubectl create secret generic db \⏎  --from-literal a=1 \⏎  --from-literal 'b=§'
kubectl create secret docker-registry r --docker-password §
kubectl --token § get pods
helm install db --set auth.rootPassword=§,a=1
terraform apply -var 'db_password=§'
aws configure set aws_session_token §
aws secretsmanager create-secret --name db --secret-string '{"a":"§"}'
aws ssm put-parameter --name /db --value § --type SecureString
aws rds create-db-instance --master-user-password §
aws cloudformation deploy --parameters ParameterKey=DbPassword,ParameterValue=§
az login --service-principal -u app -p §
az keyvault secret set --name db --value §
vault login §
vault kv put secret/db url=§
vault operator unseal §
fly secrets set DB=§
pulumi config set --secret db §
npm config set //registry.example/:_authToken §
npm config set _auth §
yarn config set npmAuthToken §
git config --global github.token §
poetry config pypi-token.pypi §
twine upload -u dev -p § dist/a
cargo login §
dotnet nuget push a.nupkg -k §
ngrok config add-authtoken §
openssl enc -aes-256-cbc -k § -in a
openssl rsa -in a.pem -passin pass:§
openssl pkcs12 -export -passout pass:§
openssl passwd -6 §
openssl dgst -sha256 -hmac § a
htpasswd -bc .htpasswd dev §
htpasswd -nbB dev '§'
gpg --batch --passphrase § -c a
keytool -list -storepass §
ssh-keygen -t ed25519 -N '§' -f a
sshpass -p§ ssh -p 22 host
zip -P § a.zip a
7z a -p§ a.7z a
ldapsearch -D cn=admin -w §
smbclient //h/a -U dev%§
useradd -p § dev
rabbitmqctl add_user dev §
nmcli dev wifi connect home password §
security add-generic-password -a dev -s db -w §
mc alias set s3 http://h dev §
tailscale up --authkey §
deploy --api-key-prod §
htpasswd -B -C 10 -b .htpasswd dev §
openssl passwd -6 -salt abc §
redis-cli -h cache AUTH dev §
mkpasswd -m sha-512 §
export PASSWORD=ab"§"
export MY_PRIVATE_KEY_B64=§
export SECRET_KEY_BASE=§
export AZURE_STORAGE_KEY1=§
export DBPASSWORD2=§
export TF_VAR_db_password=§
export KEY=§
export CLIENTSECRET_PROD=§
export PASSWORD_FOR_ADMIN_USER=§
export REDISCLI_AUTH=§
export BW_SESSION=§
export SENTRY_DSN=https://§@o1.ingest.example/2
export DB_PASSWORD="${PREFIX}§"
export DB_PASSWORD=$ecret§
export DB_PASSWORD=<§>
export DB_PASSWORD='{§}'
export DB_PASSWORD=ab(§)
export DB_PASSWORD='ab⏎§'
PGPASSWORD=-§ psql
deploy --password=-§
psql "host=db user=dev password=§ dbname=shop"
sed -i 's/^DB_PASSWORD=.*/DB_PASSWORD=§/' .env
cat > .env <<EOF⏎A=1⏎SMTP_PASS=§⏎EOF
printf 'protocol=https\nusername=dev\npassword=§\n' | git credential approve
echo 'default login dev password §' >> .netrc
echo § | sudo -u root -S ls
echo § | sudo -p '' -S ls
echo § | tr -d '\n' | docker login --password-stdin
(echo §; echo §) | smbpasswd -s -a dev
yes § | passwd dev
/bin/echo § | /usr/sbin/chpasswd
echo § | docker exec -i db passwd --stdin dev
echo § | npm login
echo § | vault login - > out
/usr/bin/mysql -uroot -p§
docker exec db mysql -uroot -p§ -e 'select 1'
docker --config a login -p § r
curl -fsSL -udev:§ host
curl -sSLu dev:§ host
curl -u §: https://api.example/v1
curl -H "X-Vault-Token:§" host
curl -H "apikey: §" host
curl -F password=§ host
curl -d '{"user":"dev","pass":"§"}' host
curl -d "{\"password\": \"§\"}" host
wget --header="Authorization: Bearer §" host
git -c http.extraHeader="Authorization: Basic §" fetch
jdbc:sqlserver://db;user=sa;password=§
sqlplus dev/§@db
mysql -e "UPDATE users SET password='§' WHERE id=1"
mongosh --eval 'db.createUser({user:"a",pwd:"§"})'
psql -c "CREATE USER dev PASSWORD \"§\""
ansible-playbook a.yml -e ansible_become_pass=§
kubectl set env deploy/a API_KEY=§
heroku config:set SECRET_KEY=§
gh variable set API_TOKEN --body §
gh api -f token=§ a
vault write auth/approle/login secret_id=§
doctl auth init -t §
snyk auth §
jarsigner -keypass § a.jar
net use Z: /user:dev /password:§
expect -c 'expect "password:"; send "§\r"'
"""

PLAIN = r"""
git commit -m "Fix the password reset form"
git push origin feature/token-refresh
git commit -m "auth: add login"
git checkout -b fix/auth-PROJ1234 origin/main
npm run test:auth -- --watch
echo "Checking the token" && ls | wc -l
echo node_modules >> .gitignore
echo ".env.secret" >> .gitignore
sudo systemctl restart mysql
grep -rn password src/
grep -r 'password=' src/
grep -n "token" auth.py | head
cat /etc/passwd | grep dev
echo done | tee build.log
echo hello | sudo tee /etc/motd
echo "$TOKEN" | docker login -u dev --password-stdin
echo "dev:$PASSWORD" | chpasswd
cat token.txt | gh auth login --with-token
gh auth login --with-token < token.txt
gh secret set DEPLOY < key.pem
gh pr create --title "Rotate the secret" --body "See the ticket"
gh secret list
kubectl get secret db-credentials -o yaml
kubectl create secret generic db --from-file=./db.txt
aws secretsmanager get-secret-value --secret-id prod/db
vault kv get secret/db
vault login -method=oidc
docker run -p 8080:80 -u 1000:1000 nginx
docker build --secret id=npm,src=.npmrc .
mysql -u root -p shop
mysql -P 3306 -h db
psql --no-password shop
ssh -p 2222 -o PasswordAuthentication=no host
ssh-keygen -t ed25519 -N '' -f key
openssl genrsa -out server.key 2048
openssl req -key server.key -passin env:PASSWORD
curl -u "$USER:$PASSWORD" https://host:8443/a@b
curl -H "Authorization: Bearer $TOKEN" https://host
curl -H "Authorization: Bot ${TOKEN}" https://host
npm install @scope/token-utils@1.2.3
PASSWORD_FILE=/run/secrets/db TOKEN_URL=https://host/token TOKEN_TTL=3600
PASSWORD_MIN_LENGTH=12 MAX_TOKENS=4096 SSH_AUTH_SOCK=agent.sock
TOKEN=$(cat file) SECRET="${OTHER}" make
PATH=/usr/bin:/bin PYTHONPATH=src
password: ${{ secrets.DB_PASSWORD }}
secretName: db-credentials
primary_key=True, sort_key=name, cache_key=build2024a
{"key": "Enter", "input_tokens": 1200, "author": "dev"}
tokenizer=bert-base keyboard=us monkey=banana
token = request.headers.get("X-Token")
password = os.environ["DB_PASSWORD"]
const apiKey = process.env.API_KEY;
def login(user: str, password: str) -> None:
fields = ["password", "email"]
src/auth/token.py:12: error: unused import
tests/test_password.py::test_reset PASSED
12 passed, 0 failed; pass: 12
PASS src/login.test.ts
Enter your password to continue
The password is too short
Invalid token: expected a name
Permission denied (publickey,password).
KeyError: 'name'
Do not commit secrets: use the vault
Writing to .env is blocked because it may hold credentials.
cat <<EOF > notes.txt⏎The token is refreshed hourly.⏎EOF
cat <<EOF > token.py⏎print(1)⏎EOF
"""


def lines(table):
    return [line.replace("⏎", "\n") for line in table.strip().split("\n")]

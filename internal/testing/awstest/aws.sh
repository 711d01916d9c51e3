# The aws command of a build's image. It does the download with which every job
# begins by itself, since Python takes a second to start. $real does all else.
if [ "$# $1 $2 ${3%%//*} $5" != "5 s3 cp s3: --only-show-errors" ]; then
	exec "$real" "$@"
fi
# A key that a URL would have to escape.
case ${3#s3://} in
*[!A-Za-z0-9/._-]*) exec "$real" "$@" ;;
esac
credential="$AWS_ACCESS_KEY_ID/20200101/$AWS_REGION/s3/aws4_request"
exec "$curl" --silent --show-error --fail --noproxy '*' --output "$4" \
	--header "Authorization: AWS4-HMAC-SHA256 Credential=$credential, SignedHeaders=host, Signature=0" \
	"$AWS_ENDPOINT_URL/${3#s3://}"

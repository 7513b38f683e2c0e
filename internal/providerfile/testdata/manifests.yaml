apiVersion: acme.example/v1
kind: AcmeNodeClass
metadata:
  name: default
spec:
  image: older
  role: ${CLUSTER}-node
  userData: echo $HOME {{ .Name }}

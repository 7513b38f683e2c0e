apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: books-agree/drift/unfounded/template
knownBug:
  problem: Writing an empty list of taints into a pool that had none replaces all its nodes.
  cause: "pkg/apis/v1/nodepool.go: Hash leaves out a list that is nil, and not one that is empty"
  needs: ["taints=[]"]

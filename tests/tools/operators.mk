# Real operators, built unchanged from their Go modules, and the stories that roll their pods.
# Include it after tools.mk.

OPERATORS := $(call go-stamp,argo-rollouts) $(call go-stamp,cloudnative-pg) $(call go-stamp,load-balancer-controller)

.PHONY: operators
operators: build lab $(OPERATORS) ## Roll the pods of real operators; RUN=regexp picks some
	go -C tests test -count=1 -timeout=60m -parallel $(LABS) -v -run '$(RUN)' ./operators -operators "$(CACHE)/bin"

$(STAMPS)/argo-rollouts-%:
	$(call go-tool,argo-rollouts,argo-rollouts,5 min)

$(STAMPS)/cloudnative-pg-%:
	$(call go-tool,cloudnative-pg,cloudnative-pg,3 min)

$(STAMPS)/load-balancer-controller-%:
	$(call go-tool,load-balancer-controller,load-balancer-controller,2 min)

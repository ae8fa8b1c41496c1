package plugins

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
)

// NodeGroupToken is the node group's type in pulumi-aws.
const NodeGroupToken = "aws:eks/nodeGroup:NodeGroup"

const bridgedToken = "aws:index/eksNodeGroup:EksNodeGroup"

var bridgedType = regexp.MustCompile(`aws:index/EksNodeGroup(\w+):EksNodeGroup\w+`)

// Schema is a package schema with the real node group, named as pulumi-aws names it.
func (a *AWS) Schema() ([]byte, error) {
	bridged, err := a.bridgeSchema()
	if err != nil {
		return nil, err
	}
	renamed := bridgedType.ReplaceAllString(strings.ReplaceAll(bridged, bridgedToken, NodeGroupToken), "aws:eks/NodeGroup$1:NodeGroup$1")
	var spec struct {
		Resources map[string]object
		Types     object
	}
	if err := json.Unmarshal([]byte(renamed), &spec); err != nil {
		return nil, err
	}
	maps.DeleteFunc(spec.Types, func(token string, _ any) bool {
		return !strings.HasPrefix(token, "aws:eks/") || strings.HasSuffix(token, "Timeouts")
	})
	group := spec.Resources[NodeGroupToken]
	delete(group, "stateInputs")
	for _, side := range []string{"inputProperties", "properties"} {
		declared, _ := group[side].(object)
		delete(declared, bridgedID)
		delete(declared, "timeouts")
	}
	required, _ := group["required"].([]any)
	var kept []any
	for _, name := range required {
		if name != bridgedID {
			kept = append(kept, name)
		}
	}
	group["required"] = kept

	config := properties(object{"type": "string"}, "region", "profile")
	maps.Copy(config, properties(object{"type": "string", "secret": true}, "accessKey", "secretKey", "token"))
	maps.Copy(config, properties(anyType, "assumeRole", "assumeRoles", "defaultTags", "ignoreTags", "endpoints", "maxRetries",
		"sharedConfigFiles", "sharedCredentialsFiles", "skipCredentialsValidation", "skipMetadataApiCheck", "skipRegionValidation", "skipRequestingAccountId"))
	return json.Marshal(object{
		"name": "aws", "version": a.config.Version,
		"meta":      object{"moduleFormat": "(.*)(?:/[^/]*)"},
		"config":    object{"variables": config},
		"provider":  object{"inputProperties": config},
		"resources": object{NodeGroupToken: group},
		"types":     spec.Types,
	})
}
